# Starts a program that outlives the channel: a job's keeper, or the watchdog.

# Runs the payload as a shell program, and prints the first line of its output. start_detached SIZE GROUP_SHELL
start_detached() {
  read_payload "$1" | detach "$2" "$_temp" "$_has_proc" "$_setsid" "$_locale" "$_has_ps" "$_fallback_limit" 2>/dev/null | head -n 1
}

# A plain & would leave INT and QUIT ignored. The first setsid makes the process a group leader, so the second one forks.
# detach GROUP_SHELL ARGUMENT...
# shellcheck disable=SC2016 # The child shells expand these.
detach() {
  _shell=$1
  shift
  set -- -c 'eval "$(cat)"' execenv "$@"
  if [ "$_setsid" ]; then
    "$_setsid" "$_setsid" "$_sh" "$@"
  else
    "$_shell" -c 'set -m; "$@" <&0 &' execenv "$_shell" "$@"
  fi
}
