# shellcheck shell=sh
# The kernel reuses pids, so a process that may be signalled later is remembered by its identity: "PID@START_TIME".
# A launcher may give "PID@pPARENT" instead. Without /proc, an identity is the bare pid.
#
# Traps call these functions and those of signals.sh. There, in mksh and bash, a bare return gives the status from before
# the trap, so each return must name its own.

# Sets $_identity, and $_process_state, _parent and _session. It fails if /proc has no such process, and then gives an
# identity that no later process has. identify PID|self
identify() {
  _identity=$1
  [ "$_proc" ] || return 0
  _identity=$1@0
  read -r _stat 2>/dev/null <"/proc/$1/stat" || return 1
  # A short line means that the process has a newline in its name.
  [ "${#_stat}" -gt 40 ] || _stat=$(cat "/proc/$1/stat" 2>/dev/null) || return 1
  # shellcheck disable=SC2086 # The fields after the name are split on purpose.
  set -- "${_stat%% *}" ${_stat##*) }
  _identity=$1@${21-} _process_state=$2 _process_parent=$3 _process_session=$5
}
