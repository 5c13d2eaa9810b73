# shellcheck shell=sh
# A file shell stays with each terminal, and hangs it up when its own channel ends. Docker, Kubernetes and E2B leave a
# terminal open when its client has gone, and nothing in the terminal can tell.

_terminal_script=
_terminal_leader=

# A script cannot go through the terminal, which would echo it and cut its long lines. stage_terminal PATH SIZE
stage_terminal() {
  _terminal_script=$1
  ensure_temp && (umask 077 && take "$2" >"$1") && [ "$(tail -c 2 "$1")" = "}" ]
}

guard_terminal() {
  _terminal_script=
  identify "$1"
  _terminal_leader=$_identity
}

# The command has ended. When the leader does, the kernel sends HUP to what is left in the foreground.
close_terminal() {
  signal_identified HUP "$_terminal_leader"
  _terminal_leader=
}

hang_up_terminal() {
  [ -z "$_terminal_script" ] || rm -f "$_terminal_script"
  [ -z "$_terminal_leader" ] || (end_session "$_terminal_leader" &) </dev/null >/dev/null 2>&1
  _terminal_script=
  _terminal_leader=
}

end_session() {
  trap '' HUP TERM
  [ "$(signal_processes HUP "" "$1" "" "")" ] || return 0
  sleep 1
  signal_processes KILL "" "$1" "" ""
}
