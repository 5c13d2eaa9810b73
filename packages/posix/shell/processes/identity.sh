# The kernel reuses pids, so a process that may be signalled later is remembered by its identity: "PID@START_TIME".
# The launcher may report "PID@pPARENT_PID" instead. Without /proc, an identity is just the pid.
#
# Traps call this function and those of signals.sh. Inside a trap, mksh and bash give a bare "return" the status from
# before the trap, so every return in these two files states its status.

# Sets $_identity, $_process_state, $_process_parent and $_process_sid (the id of its POSIX session). If the process does
# not exist, it fails and sets an identity that matches no later process. identify PID|self
identify() {
  _identity=$1
  [ "$_has_proc" ] || return 0
  _identity=$1@0
  read -r _stat 2>/dev/null <"/proc/$1/stat" || return 1
  # A short line means that the process has a newline in its name, so read the whole file.
  [ "${#_stat}" -gt 40 ] || _stat=$(cat "/proc/$1/stat" 2>/dev/null) || return 1
  # shellcheck disable=SC2086 # The fields after the name are split on purpose.
  set -- "${_stat%% *}" ${_stat##*) }
  _identity=$1@${21-} _process_state=$2 _process_parent=$3 _process_sid=$5
}
