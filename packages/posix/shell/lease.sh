# shellcheck shell=sh
# How a file shell reaches the env's watchdog, which watchdog.sh describes.

# It needs no fork and no file, so it works on a target that has run out of both. renew_lease WATCHDOG
renew_lease() {
  # A start that was given up may have come through after all, beside the next one.
  for _file in "$_temp"/watchdog.*; do [ ! -e "$_file" ] || signal_identified URG "${_file##*.}"; done
  signal_identified URG "$1" && is_running "$1" && return
  [ -d "$_temp" ] || return 2
  return 1
}

# Also one whose start was never confirmed, and that of the env which has suspended this sandbox. call_off [WATCHDOG]
call_off() {
  for _file in "$_temp"/watchdog.*; do [ ! -e "$_file" ] || set -- "$@" "${_file##*.}"; done
  for _watchdog; do
    _tries=0
    while signal_identified WINCH "$_watchdog" && is_running "$_watchdog" && [ "$_tries" -lt 100 ]; do
      _tries=$((_tries + 1))
      sleep 0.002 2>/dev/null
    done
  done
}

# The payload is its program. start_watchdog SIZE LAUNCHER [FORMER_WATCHDOG]
start_watchdog() {
  forget_watchdogs "$3" "$_temp"/watchdog.* </dev/null
  start_job "$1" "$2"
}

# One that starts meanwhile keeps its file. forget_watchdogs FORMER_WATCHDOG FILE...
forget_watchdogs() {
  call_off ${1:+"$1"}
  shift
  rm -f "$@"
}

# Without markers, only its group tells what an ended command has left. note_group LEADER
note_group() {
  send_signal 0 "-${1%@*}" || return
  { ensure_temp && true >"$_temp/group.$1"; } || :
}
