# shellcheck shell=sh
# The checks that come before every signal. identity.sh says what an identity is.

# To kill, 0 is the caller's group and -1 is every process. Ten digits could overflow into either.
is_safe_pid() {
  case $1 in '' | 0* | 1 | *[!0-9]* | ??????????*) false ;; *) true ;; esac
}

# Signals a process, or with a leading minus a group. send_signal SIGNAL [-]PID
send_signal() {
  is_safe_pid "${2#-}" && kill "-$1" "$2" 2>/dev/null
}

# Whether another process has taken the pid. is_reused IDENTITY
is_reused() {
  case $1 in
    *@p*) identify "${1%@*}" && [ "$_process_parent" != "${1#*@p}" ] ;;
    *@*) identify "${1%@*}" && [ "$_identity" != "$1" ] ;;
    *) false ;;
  esac
}

# signal_identified SIGNAL IDENTITY
signal_identified() {
  ! is_reused "$2" && send_signal "$1" "${2%@*}"
}

# It does not fork. is_running IDENTITY
is_running() {
  if [ -z "$_proc" ]; then
    kill -0 "$1" 2>/dev/null
    return "$?"
  fi
  identify "${1%@*}" || return 1
  case $1 in *@*) [ "$_identity" = "$1" ] || return 1 ;; esac
  case $_process_state in [ZX]) false ;; *) true ;; esac
}

# Sets $_current to the pids that are safe to signal, between spaces. select_current IDENTITY...
select_current() {
  _current=" "
  for _candidate; do
    if is_safe_pid "${_candidate%@*}" && ! is_reused "$_candidate"; then _current="$_current${_candidate%@*} "; fi
  done
}

# Sets $_identities. identify_all PID...
identify_all() {
  _identities=
  for _candidate; do
    identify "$_candidate"
    _identities="$_identities $_identity"
  done
}
