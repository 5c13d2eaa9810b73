# Sends signals only to the process that was meant. An identity is a pid with its start time: see identity.sh.

# For kill, 0 means the caller's own group and -1 means every process. A number of ten digits could overflow into either.
is_safe_pid() {
  case $1 in '' | 0* | 1 | *[!0-9]* | ??????????*) false ;; *) true ;; esac
}

# Signals a process, or a process group if the number has a minus sign. send_signal SIGNAL [-]PID
send_signal() {
  is_safe_pid "${2#-}" && kill "-$1" "$2" 2>/dev/null
}

# Whether the pid now belongs to a different process. is_reused IDENTITY
is_reused() {
  case $1 in
    *@p*) identify "${1%@*}" && [ "$_process_parent" != "${1#*@p}" ] ;;
    *@*) identify "${1%@*}" && [ "$_identity" != "$1" ] ;;
    *) false ;;
  esac
}

# signal_identity SIGNAL IDENTITY
signal_identity() {
  ! is_reused "$2" && send_signal "$1" "${2%@*}"
}

# Whether the process exists and is not a zombie. The check does not fork. is_running IDENTITY
is_running() {
  if [ -z "$_has_proc" ]; then
    kill -0 "$1" 2>/dev/null
    return "$?"
  fi
  identify "${1%@*}" || return 1
  case $1 in *@*) [ "$_identity" = "$1" ] || return 1 ;; esac
  case $_process_state in [ZX]) false ;; *) true ;; esac
}
