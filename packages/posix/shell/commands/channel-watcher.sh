# A shell that waits for a command cannot notice that its channel has closed. So a child process, the watcher, copies
# the channel's input to the shell through a pipe, and kills the running command when that input ends.

start_watcher() {
  identify "$$"
  _shell_identity=$_identity
  open_pipes || return 0
  exec 5>"$_out_via_reader"
  # With &, dash replaces stdin by /dev/null before it applies <&0, so it needs a copy. bash crashes on 9<&0.
  if [ "${BASH_VERSION-}" ]; then
    run_watcher <&0 &
  else
    exec 9<&0
    run_watcher <&9 &
  fi
  identify "$!"
  _watcher=$_identity
  exec <"$_out_via_reader" 5>&- 9<&-
  trap stop_watcher EXIT
}

# Does not wait for a watcher that is still copying, because mksh delays TERM until the copy ends.
stop_watcher() {
  signal_identity TERM "$_watcher" || return 0
  ! watcher_saw_eof || wait "${_watcher%@*}"
}

# At the end of its input, the watcher redirects its stdout from the pipe to /dev/null, which is a character device.
watcher_saw_eof() {
  [ "$_has_proc" ] && [ -c "/proc/${_watcher%@*}/fd/1" ]
}

# This is already true when a reader sees the end of the watcher's pipe, so there is no race with the watcher.
channel_has_ended() {
  [ "${_watcher-}" ] && { watcher_saw_eof || ! is_running "$_watcher"; }
}

run_watcher() {
  exec >&5 2>/dev/null 5>&- 7<&- 8<&- 9<&-
  trap : HUP
  # Prefer dd: BusyBox's cat locks its output pipe for as long as it waits on a socket. toybox may lack dd.
  if [ -z "${KSH_VERSION-}" ] && command -v dd >/dev/null; then dd bs=131072; else "$_cat"; fi
  _shell_ended=
  trap '_shell_ended=yes' TERM
  exec >/dev/null </dev/null
  # An idle shell now reads the end of its input, exits and sends us TERM. If no TERM comes, it is running a command.
  sleep 0.1 &
  [ "$_shell_ended" ] || wait
  if [ "$_shell_ended" ]; then
    kill -KILL "$!"
    wait
  else
    trap '' TERM
    kill_command_of "$_shell_identity"
  fi
}

# Kills the command shell and its running command, which is any descendant of the given shells that leads a process group.
# Processes that earlier commands have left behind are orphans, and so are spared. kill_command_of SHELL_IDENTITIES
kill_command_of() {
  _table=$(list_processes)
  # shellcheck disable=SC2086 # The list is split on purpose.
  select_safe $1
  _roots=$_safe_pids _leaders='' _commands='' _marker=''
  find_processes
  for _row in $_table; do
    parse_process "$_row"
    if [ "$_pid" = "$_group" ] && [ "$_pid" != "$$" ] && contains "$_found" "$_pid"; then
      identify "$_pid"
      _commands="$_commands $_identity"
      [ "$_marker" ] || _marker=$(print_marker "$_pid")
    fi
  done
  [ "$_commands" ] || return 0
  # Kill the shell first. A client that still receives output must see a lost connection, not the command's exit status.
  signal_identity KILL "$_shell_identity"
  terminate_processes "$_marker" "$_commands" ""
}

# Prints "SOFT HARD" if the process has one of this env's markers. Unrelated processes may share any other limits.
print_marker() {
  [ -z "$_env_limit" ] || sed -n "s/^Max file locks  *\([0-9][0-9]*\)  *$_env_limit .*/\1 $_env_limit/p" "/proc/$1/limits"
}
