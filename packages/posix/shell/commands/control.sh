# Requests by which a file shell checks on, or signals, the processes of a command that another shell runs.

# Prints all the identities if any of these processes is running. It neither forks nor lists processes.
any_running() {
  for _each; do
    if is_running "$_each"; then echo "$@" && return; fi
  done
  return 1
}

# Sets $_relays to the given pids that are still descendants of the command shell. find_relays SHELL_IDENTITY RELAY_PIDS
find_relays() {
  _relays='' _leaders=''
  select_safe "$1"
  _roots=$_safe_pids
  _table=$(list_processes)
  [ "$_table" ] || return
  find_processes
  for _relay in $2; do
    if contains "$_found" "$_relay"; then _relays="$_relays $_relay"; fi
  done
}

# Fails only if the processes cannot be listed. signal_relays SIGNAL SHELL_IDENTITY RELAY_PIDS
signal_relays() {
  _signal=$1
  shift
  find_relays "$@" || return
  for _relay in $_relays; do send_signal "$_signal" "$_relay" || :; done
}

# Stops the relays until the client sends a non-empty line or the channel ends. pause_relays SHELL_IDENTITY RELAY_PIDS
pause_relays() {
  # Not on ksh, whose wait returns for a stopped child as if it had exited.
  case ${KSH_VERSION-} in *KSH*) _relays= ;; *) find_relays "$@" ;; esac
  # shellcheck disable=SC2086 # The list is split on purpose.
  identify_all $_relays
  _paused_relays=$_identities
  for _relay in $_relays; do send_signal STOP "$_relay"; done
  while read -r _prefix _request && [ -z "$_prefix" ]; do :; done
  resume_relays
}

# Uses the saved identities, because find_relays would miss relays whose shell has died meanwhile.
resume_relays() {
  for _relay in ${_paused_relays-}; do signal_identity CONT "$_relay"; done
  _paused_relays=
}
