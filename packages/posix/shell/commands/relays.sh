# A command never gets the channel's descriptors. It writes to two pipes, and two cat processes, the relays, copy those
# to the channel. So we can see when its output ends, and its children cannot write into the output of a later command.
#
# Descriptors: 4 is the channel's stderr, 5 and 6 write to the pipes, 7 and 8 read them, and 9 is the command's stdin.
# $_out_via_writer is a path that opens the stdout pipe while 5 is open, and $_out_via_reader while 7 is. Likewise $_err_*.

_has_pipes=
_pipe_count=0

# One pair of pipes serves command after command, until a command's children keep it open. Then a new pair is made.
open_pipes() {
  _has_pipes=
  case $_has_proc:${KSH_VERSION-} in yes:*"MIRBSD KSH"*) open_unnamed_pipes ;; *) open_fifos ;; esac || return
  _has_pipes=yes
  [ "$_has_proc" ] || return 0
  _out_via_writer=/proc/self/fd/5 _err_via_writer=/proc/self/fd/6
  _out_via_reader=/proc/self/fd/7 _err_via_reader=/proc/self/fd/8
}

# Android forbids its shell to create FIFOs, so take the pipes of mksh's co-processes. eval hides that syntax from others.
open_unnamed_pipes() {
  eval ': |& command exec 7<&p && wait $!' && eval ': |& command exec 8<&p && wait $!'
}

open_fifos() {
  _pipe_count=$((_pipe_count + 1))
  set -- "$_temp/$_shell_id-$_pipe_count.out" "$_temp/$_shell_id-$_pipe_count.err"
  ensure_temp && mkfifo -m 600 "$1" "$2" || return
  # Opening a FIFO for reading blocks until it has a writer, so open it for both first.
  # shellcheck disable=SC2094
  command exec 5<>"$1" 6<>"$2" 7<"$1" 8<"$2" 5>&- 6>&- || return
  if [ "$_has_proc" ]; then
    # /proc can open them again, so they keep working even if a command empties the temporary folder.
    rm -f "$1" "$2" || :
  else
    [ -z "${_out_via_reader-}" ] || rm -f "$_out_via_reader" "$_err_via_reader"
    _out_via_writer=$1 _err_via_writer=$2
    _out_via_reader=$1 _err_via_reader=$2
  fi
}

# run_with_relays PROGRAM ARGUMENT...
run_with_relays() {
  start_relays
  launch report_started "$@"
  _status=$?
  # For a command with stdin, this runs in a subshell. It must report nothing if the command shell was killed meanwhile.
  is_running "$_shell_identity" || exit
  finish_command "$_status"
}

start_relays() {
  exec 5>"$_out_via_reader" 6>"$_err_via_reader"
  "$_cat" <&7 4>&- 5>&- 6>&- 7<&- 8<&- 9<&- &
  _out_relay=$!
  "$_cat" <&8 >&4 4>&- 5>&- 6>&- 7<&- 8<&- 9<&- &
  _err_relay=$!
  # Leave the relays as the only readers. If the command kills one, its writes then fail instead of blocking forever.
  exec 7<&- 8<&-
}

# finish_command STATUS
finish_command() {
  # The exit records go through the pipes, so they arrive after all that the command itself wrote.
  send_record exit >&6
  send_record exit "$1" >&5
  wait_for_relays
  send_record end >&4
  send_record end "$_output_open"
}

wait_for_relays() {
  exec 7<"$_out_via_writer" 8<"$_err_via_writer" 5>&- 6>&- 9<&-
  _output_open=
  wait "$_out_relay" || abandon_pipe 7
  wait "$_err_relay" || abandon_pipe 8
}

# The client kills a relay if the command's children keep its pipe open. Discard what they write from now on, so that
# they neither block nor get SIGPIPE. abandon_pipe DESCRIPTOR
abandon_pipe() {
  _output_open=open
  _has_pipes=
  "$_cat" <&"$1" >/dev/null 4>&- 7<&- 8<&- &
}
