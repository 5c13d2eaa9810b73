# Signals all processes of a command. A leader is a command's first process, whose pid is also its process group's id.

# Signals, once each, the processes with the marker, the groups of running and of ended leaders, the known processes, and
# the descendants of all these. It prints their identities, and also leaves them in $_identities. A second line has the
# pids that this user may not signal.
# signal_processes SIGNAL MARKER LEADERS [ENDED_LEADERS [KNOWN_PROCESSES]]
# shellcheck disable=SC2086 # Lists are split on purpose.
signal_processes() {
  _signal=$1 _marker=$2 _leaders=$3 _ended_leaders=${4-} _known=${5-} _identities=
  select_safe $_leaders
  _leaders=$_safe_pids
  [ "$_has_proc$_has_ps" ] || { signal_groups; return; }
  select_safe $_known
  _roots=$_leaders$_safe_pids
  case $_signal in TERM | KILL) _pending_kills=$_leaders ;; esac
  [ -z "$_marker" ] || add_marked
  _table=$(list_processes)
  [ "$_table" ] || { kill_pending; fail no_process_list; } || return
  _pending_kills=
  add_ended_groups
  find_processes
  if [ "$_found" != " " ]; then
    for _leader in $_leaders; do send_signal "$_signal" "-$_leader"; done
    for _pid in $_ungrouped; do send_signal "$_signal" "$_pid"; done
  fi
  identify_all $_found
  echo $_identities
  [ -z "$_has_proc" ] || for _pid in $_found; do send_signal 0 "$_pid" || [ ! -d "/proc/$_pid" ] || print_text "$_pid "; done
}

# Adds to $_roots the processes whose limits on file locks match $_marker, which is a pattern for "SOFT HARD".
add_marked() {
  # shellcheck disable=SC2013 # These paths contain no spaces.
  for _file in $(grep -ls "^Max file locks  *${_marker% *}  *${_marker#* } " /proc/[0-9]*/limits); do
    _file=${_file#/proc/}
    _roots="$_roots${_file%/*} "
  done
}

# Adds $_ended_leaders to $_leaders, so that what is left of their process groups is signalled. It skips a leader whose pid
# may have been reused.
add_ended_groups() {
  for _ended in $_ended_leaders; do
    _leader=${_ended%@*}
    is_safe_pid "$_leader" || continue
    case $_newline$_table in
      *"$_newline$_leader:"*) [ "$_ended" != "$_leader" ] && ! is_reused "$_ended" ;;
      *) group_may_be_ours "$_leader" ;;
    esac || continue
    _leaders="$_leaders$_leader " _roots="$_roots$_leader "
  done
}

# An unrelated daemon may have reused the group's id. Our commands inherit $_fallback_limit, so look for a member with it.
group_may_be_ours() {
  [ "$_fallback_limit" ] || return 0
  for _row in $_table; do
    parse_process "$_row"
    [ "$_group" = "$1" ] || [ "$_sid" = "$1" ] || continue
    if grep -qs "^Max file locks  *$_fallback_limit " "/proc/$_pid/limits"; then return 0; fi
  done
  return 1
}

# For a target that cannot list its processes: signals only the leaders' process groups.
signal_groups() {
  for _ended in $_ended_leaders; do send_signal 0 "$_ended" || _leaders="$_leaders$_ended "; done
  for _leader in $_leaders; do
    if send_signal "$_signal" "-$_leader"; then _identities="$_identities $_leader"; fi
  done
  echo "$_identities"
}

# Kills the leaders' groups without forking. If a command has used up the target's process limit, listing the processes
# fails, and the failed fork can end this shell. So a file shell also calls this from its exit trap.
kill_pending() {
  for _leader in ${_pending_kills-}; do send_signal KILL "-$_leader"; done
  _pending_kills=
}

# Sends TERM, and KILL after 1 s, as a timeout does. terminate_processes MARKER LEADERS ENDED_LEADERS
terminate_processes() {
  signal_processes TERM "$@"
  [ "$_identities" ] || return 0
  sleep 1
  # Repeat, because a process can fork between the listing and the signal.
  for _round in 1 2 3 4 5 6 7 8; do
    signal_processes KILL "$@" "$_identities"
    [ "$_identities" ] || return 0
  done
} >/dev/null
