# One file shell is reserved for each terminal, and hangs the terminal up when its own channel ends. Docker, Kubernetes
# and E2B leave a terminal open after the client has gone, and no process inside the terminal can detect that.

_terminal_script=
_terminal_leader=

# The script cannot be sent through the terminal, which would echo it and cut long lines. A complete script ends in "}".
# write_terminal_script PATH SIZE
write_terminal_script() {
  _terminal_script=$1
  ensure_temp && (umask 077 && read_payload "$2" >"$1") && [ "$(tail -c 2 "$1")" = "}" ]
}

# The pid is that of the shell which leads the terminal's POSIX session. guard_terminal PID
guard_terminal() {
  _terminal_script=
  identify "$1"
  _terminal_leader=$_identity
}

# Prints the pid of a terminal's command, unless a process outside that terminal has reused it. unless_reused PID LEADER_PID
unless_reused() {
  if [ "$_has_proc" ] && identify "$1" && ! contains " $_process_parent $_process_sid " "$2"; then return 0; fi
  echo "$1"
}

# For a command that has exited. When the leader exits, the kernel sends HUP to the terminal's foreground process group.
close_terminal() {
  signal_identity HUP "$_terminal_leader"
  _terminal_leader=
}

hang_up_terminal() {
  [ -z "$_terminal_script" ] || rm -f "$_terminal_script"
  [ -z "$_terminal_leader" ] || (end_posix_session "$_terminal_leader" &) </dev/null >/dev/null 2>&1
  _terminal_script=
  _terminal_leader=
}

end_posix_session() {
  trap '' HUP TERM
  [ "$(signal_processes HUP "" "$1")" ] || return 0
  sleep 1
  signal_processes KILL "" "$1"
}
