# Runs a command with stdin. If the input is cut short, the command is killed before it can see an end of file, so that
# it never mistakes a part of its input for the whole.

# The input goes through an unnamed pipe, because a command that opens /dev/stdin would block on a FIFO.
# run_with_stdin PROGRAM ARGUMENT...
run_with_stdin() {
  require_pipes || return
  { { run_checked feed_stdin; } | { run_checked run_with_relays "$@" 9<"$_stdin"; }; } 2>/dev/null || abort_pipeline
  open_pipes
}

# A failed fork makes a subshell exit at once, and its parent would not notice. So treat any early exit as a failure.
run_checked() {
  _step=$1
  trap abort_pipeline EXIT
  "$@"
  trap - EXIT
}

# Tells the client and kills the command shell. This must not fork, since a failed fork may be the cause.
abort_pipeline() {
  if [ "${_step-}" = feed_stdin ]; then kill_pipe_readers; fi
  send_record pipeline_failed >&4
  signal_identity KILL "$_shell_identity"
}

# Copies the data of the client's frames to stdout. A frame is a line "NONCE SIZE more|last" and SIZE bytes. "last" marks
# the end of the input, because the channel must stay open and not every transport can close one direction.
feed_stdin() {
  while read -r _prefix _size _more; do
    [ "$_prefix" ] || continue
    [ "$_prefix" = "$_nonce" ] || exit
    [ "$_size" = 0 ] || copy_bytes "$_size" || {
      # Only a broken pipe means that the command has closed its stdin. Its status is 141, or 1 if SIGPIPE is ignored.
      case $? in 1 | 141) ;; *) exit ;; esac
      acknowledge stdin_closed
      trap - EXIT
      exec "$_cat" >/dev/null
    }
    # copy_bytes also succeeds if the channel ends in the middle of the frame.
    if channel_has_ended; then break; fi
    acknowledge stdin_written
    [ "$_more" = more ] || return 0
  done
  keep_stdin_open
}

# Sends a record through the relays. Written straight to the channel, it could land inside one that a relay is copying.
acknowledge() {
  send_record flush 1<>"$_err_via_reader"
  send_record "$1" 1<>"$_out_via_reader"
}

# The channel has ended before the last frame. Keeps the command's stdin open until it has been killed, for up to 5 s.
keep_stdin_open() {
  _ticks=50
  while [ "$_ticks" != 0 ]; do
    if [ -z "${_watcher-}" ] || ! is_running "$_watcher"; then
      # The watcher misses a command that had not started yet, or whose shell had died. So kill the command from here.
      find_command_parents
      [ "$_parents" ] || return 0
      kill_command_of "$_parents"
    fi
    _ticks=$((_ticks - 1))
    sleep 0.1
  done
}

# Sets $_parents to the subshells that wait for the command. They have our stdout's pipe as descriptor 9 until it exits.
find_command_parents() {
  _parents=
  [ "$_has_proc" ] || return 0
  for _file in /proc/[0-9]*/fd/9; do
    [ "$_file" -ef /proc/self/fd/1 ] || continue
    _file=${_file#/proc/}
    _parents="$_parents ${_file%%/*}"
  done
}

# Kills the processes that have our stdout's pipe as descriptor 0 or 9: the command, or the subshell about to start it.
kill_pipe_readers() {
  [ "$_has_proc" ] && [ -p /proc/self/fd/1 ] || return 0
  # The first round kills only whole groups: if a child died alone, the command would go on to its next step. There are
  # three more rounds, because a process can fork between the glob and the signal.
  for _round in groups 1 2 3; do
    for _file in /proc/[0-9]*/fd/[09]; do
      [ "$_file" -ef /proc/self/fd/1 ] || continue
      _file=${_file#/proc/}
      send_signal KILL "-${_file%%/*}" || [ "$_round" = groups ] || send_signal KILL "${_file%%/*}"
    done
  done
}
