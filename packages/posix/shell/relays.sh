# shellcheck shell=sh
# A command never holds the channel. It writes to two FIFOs, which relays copy, so that its end can be seen and what its
# children write later goes nowhere else.
#
# Descriptors: 4 is the channel's stderr, 5 and 6 write to the FIFOs, 7 and 8 read them, and 9 is the command's stdin.

_pipes=
_pipes_made=0

# A pair serves until a command's children keep it. Its names are never used again.
open_pipes() {
  _pipes=
  case $_proc:${KSH_VERSION-} in yes:*"MIRBSD KSH"*) open_unnamed_pipes ;; *) open_fifos ;; esac || return
  _pipes=yes
  [ "$_proc" ] || return 0
  _out_by_writer=/proc/self/fd/5 _err_by_writer=/proc/self/fd/6
  _out_by_reader=/proc/self/fd/7 _err_by_reader=/proc/self/fd/8
}

# Android lets its shell make no FIFO. Its mksh makes a pipe for each co-process, in a syntax that other shells refuse.
open_unnamed_pipes() {
  eval ': |& command exec 7<&p && wait $!' && eval ': |& command exec 8<&p && wait $!'
}

open_fifos() {
  _pipes_made=$((_pipes_made + 1))
  set -- "$_temp/$_id-$_pipes_made.out" "$_temp/$_id-$_pipes_made.err"
  ensure_temp && mkfifo -m 600 "$1" "$2" || return
  # Opening one end alone would wait for the other.
  # shellcheck disable=SC2094
  command exec 5<>"$1" 6<>"$2" 7<"$1" 8<"$2" 5>&- 6>&- || return
  if [ "$_proc" ]; then
    # Without names, they survive a command that empties the temporary folder.
    rm -f "$1" "$2" || :
  else
    [ -z "${_out_by_reader-}" ] || rm -f "$_out_by_reader" "$_err_by_reader"
    _out_by_writer=$1 _err_by_writer=$2
    _out_by_reader=$1 _err_by_reader=$2
  fi
}

relay_command() {
  start_relays
  launch "$@"
  _status=$?
  # With input this is a subshell, which outlives a shell that its watcher has killed.
  is_running "$_self" || exit
  finish_command "$_status"
}

start_relays() {
  exec 5>"$_out_by_reader" 6>"$_err_by_reader"
  "$_cat" <&7 4>&- 5>&- 6>&- 7<&- 8<&- 9<&- &
  _out_relay=$!
  "$_cat" <&8 >&4 4>&- 5>&- 6>&- 7<&- 8<&- 9<&- &
  _err_relay=$!
  # If the command kills a relay, it must get a broken pipe, and not wait on one that no one reads.
  exec 7<&- 8<&-
}

# finish_command STATUS
finish_command() {
  # These follow all that the command itself wrote, however slow the link.
  record exit >&6
  record exit "$1" >&5
  end_relays
  record end >&4
  record end "$_held"
}

end_relays() {
  exec 7<"$_out_by_writer" 8<"$_err_by_writer" 5>&- 6>&- 9<&-
  _held=
  wait "$_out_relay" || drain 7
  wait "$_err_relay" || drain 8
}

# The client ends a relay whose FIFO is held by children. They may go on writing for as long as they live.
drain() {
  _held=held
  _pipes=
  "$_cat" <&"$1" >/dev/null 4>&- 7<&- 8<&- &
}
