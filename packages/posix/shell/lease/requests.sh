# Requests that start, signal and stop the env's watchdog (programs/watchdog.sh). WATCHDOG is its identity.

# Returns 1 if the watchdog is gone, and 2 if the temporary folder is gone too. It neither forks nor writes a file, so it
# works on a target that is out of processes or disk space. renew_lease WATCHDOG
renew_lease() {
  # A start that timed out may have succeeded after all, so there can be a second watchdog.
  for _file in "$_temp"/watchdog.*; do [ ! -e "$_file" ] || signal_identity URG "${_file##*.}"; done
  signal_identity URG "$1" && is_running "$1" && return
  [ -d "$_temp" ] || return 2
  return 1
}

# Stops the given watchdog, and all that have left a file in the temporary folder. Those are watchdogs whose start was
# never confirmed, and the watchdog of the env that suspended this sandbox. stop_watchdogs [WATCHDOG]
stop_watchdogs() {
  for _file in "$_temp"/watchdog.*; do [ ! -e "$_file" ] || set -- "$@" "${_file##*.}"; done
  for _watchdog; do
    _tries=0
    while signal_identity WINCH "$_watchdog" && is_running "$_watchdog" && [ "$_tries" -lt 100 ]; do
      _tries=$((_tries + 1))
      sleep 0.002 2>/dev/null
    done
  done
}

# Replaces all earlier watchdogs. The payload is the new one's program. start_watchdog SIZE GROUP_SHELL OLD_WATCHDOG
start_watchdog() {
  _old_watchdog=$3
  remove_watchdogs "$_temp"/watchdog.* </dev/null
  start_detached "$1" "$2"
}

# The caller lists the files first, so a watchdog that starts meanwhile keeps its file. remove_watchdogs FILE...
remove_watchdogs() {
  stop_watchdogs ${_old_watchdog:+"$_old_watchdog"}
  rm -f "$@"
}

# For targets without markers: saves an ended command's process group for the watchdog. Fails if the group is empty.
# save_group LEADER
save_group() {
  send_signal 0 "-${1%@*}" || return
  { ensure_temp && true >"$_temp/group.$1"; } || :
}
