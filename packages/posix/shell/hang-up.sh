# shellcheck shell=sh
# A shell that waits for a command cannot see its channel close. So its input comes through a watcher, which can.

watch_channel() {
  identify "$$"
  _self=$_identity
  open_pipes || return 0
  exec 5>"$_out_by_reader"
  # dash has replaced the stdin of a background job before it redirects, and bash crashes on 9<&0.
  if [ "${BASH_VERSION-}" ]; then
    pass_input <&0 &
  else
    exec 9<&0
    pass_input <&9 &
  fi
  identify "$!"
  _watcher=$_identity
  exec <"$_out_by_reader" 5>&- 9<&-
  trap dismiss_watcher EXIT
}

# One that has not let go of the pipe is still reading, and mksh puts off its TERM until that ends.
dismiss_watcher() {
  signal_identified TERM "$_watcher" || return 0
  ! watcher_has_let_go || wait "${_watcher%@*}"
}

watcher_has_let_go() {
  [ "$_proc" ] && [ -c "/proc/${_watcher%@*}/fd/1" ]
}

# The watcher lets go of the pipe, or dies, before a reader can see its end.
has_hung_up() {
  [ "${_watcher-}" ] && { watcher_has_let_go || ! is_running "$_watcher"; }
}

pass_input() {
  exec >&5 2>/dev/null 5>&- 7<&- 8<&- 9<&-
  trap : HUP
  # BusyBox's cat locks the pipe that it writes to for as long as it waits on a socket. toybox may lack dd.
  if [ -z "${KSH_VERSION-}" ] && command -v dd >/dev/null; then dd bs=131072; else "$_cat"; fi
  _shell_ended=
  trap '_shell_ended=yes' TERM
  exec >/dev/null </dev/null
  # A shell without a command ends now, and says so.
  sleep 0.1 &
  [ "$_shell_ended" ] || wait
  if [ "$_shell_ended" ]; then
    kill -KILL "$!"
    wait
  else
    trap '' TERM
    end_command "$_self"
  fi
}

# The command is what descends from these shells and leads a group. What earlier commands have left does not descend.
end_command() {
  _table=$(list_processes)
  # shellcheck disable=SC2086 # The list is split on purpose.
  select_current $1
  _roots=$_current _leaders='' _commands='' _limits=''
  find_processes
  for _row in $_table; do
    parse_process "$_row"
    if [ "$_pid" = "$_group" ] && [ "$_pid" != "$$" ] && has "$_found" "$_pid"; then
      identify "$_pid"
      _commands="$_commands $_identity"
      [ "$_limits" ] || _limits=$(marker_of "$_pid")
    fi
  done
  [ "$_commands" ] || return 0
  # A client that can still hear must get a lost link, and not the status of this kill.
  signal_identified KILL "$_self"
  terminate_processes "$_limits" "$_commands" ""
}

# Input that was cut short must not look whole, so its pipe stays open until the command has been ended.
hold_input() {
  _ticks=50
  while [ "$_ticks" != 0 ]; do
    if [ -z "${_watcher-}" ] || ! is_running "$_watcher"; then
      # The watcher misses a command that had yet to start, or whose shell had died.
      find_starters
      [ "$_starters" ] || return 0
      end_command "$_starters"
    fi
    _ticks=$((_ticks - 1))
    sleep 0.1
  done
}

# The subshells that wait for the reader of our stdout. They have the pipe as descriptor 9 until that command exits.
find_starters() {
  _starters=
  [ "$_proc" ] || return 0
  for _file in /proc/[0-9]*/fd/9; do
    # shellcheck disable=SC3013 # Every shell that we run on has -ef.
    [ "$_file" -ef /proc/self/fd/1 ] || continue
    _file=${_file#/proc/}
    _starters="$_starters ${_file%%/*}"
  done
}

# Kills the command that reads our stdout, or is about to, before it can see the end of an input that was cut short.
kill_readers() {
  [ "$_proc" ] && [ -p /proc/self/fd/1 ] || return 0
  # Again, for what was forked between the glob and the signal.
  for _round in 1 2 3; do
    for _file in /proc/[0-9]*/fd/[09]; do
      # shellcheck disable=SC3013 # Every shell that we run on has -ef.
      [ "$_file" -ef /proc/self/fd/1 ] || continue
      _file=${_file#/proc/}
      send_signal KILL "-${_file%%/*}" || send_signal KILL "${_file%%/*}"
    done
  done
}

# Prints "SOFT HARD" if the process has one of this env's markers. Any other limit may be shared with strangers.
marker_of() {
  [ -z "$_hard" ] || sed -n "s/^Max file locks  *\([0-9][0-9]*\)  *$_hard .*/\1 $_hard/p" "/proc/$1/limits"
}
