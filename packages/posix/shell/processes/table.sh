# Reads the process table, and finds the processes that belong to a command. A list of pids has a space around each.

# Prints "PID:STATE:PARENT:GROUP:SID" for each process. SID is the id of its POSIX session.
list_processes() {
  if [ "$_has_proc" ]; then
    # A process can give itself any name, so take the pid from the file's path, and the rest from after the last ")".
    # One pattern with capture groups would take sed several times as long.
    grep -s ') ' /proc/[0-9]*/stat /dev/null |
      sed -n 's|^/proc/||; s|/stat:.*) |:|; s/ /:/; s/ /:/; s/ /:/; s/ .*//; /^[0-9]*:[A-Za-z]:[0-9]*:[0-9]*:[0-9]*$/p'
  elif [ "$_has_ps" ]; then
    ps -A -o pid= -o stat= -o ppid= -o pgid= |
      sed -n 's|^ *\([0-9]*\)  *\(.\)[^ ]*  *\([0-9]*\)  *\([0-9]*\) *$|\1:\2:\3:\4:\4|p'
  fi
}

# Splits one row of list_processes into variables.
parse_process() {
  IFS=:
  # shellcheck disable=SC2086 # The row is split on purpose.
  set -- $1
  unset IFS
  _pid=$1 _state=$2 _parent=$3 _group=$4 _sid=$5
}

# contains LIST PID
contains() {
  case $1 in *" $2 "*) true ;; *) false ;; esac
}

# Sets $_safe_pids to the pids of the given processes, without those that are invalid or reused. select_safe IDENTITY...
select_safe() {
  _safe_pids=" "
  for _each; do
    if is_safe_pid "${_each%@*}" && ! is_reused "$_each"; then _safe_pids="$_safe_pids${_each%@*} "; fi
  done
}

# Sets $_identities to the identities of the given processes. identify_all PID...
identify_all() {
  _identities=
  for _each; do
    identify "$_each"
    _identities="$_identities $_identity"
  done
}

# Searches $_table, which holds the output of list_processes. Sets $_found to the pids in $_roots, the members of the
# process groups and POSIX sessions of $_leaders, and all their descendants. $_ungrouped is the part of $_found that is
# outside the leaders' groups, and so must be signalled one by one.
find_processes() {
  _found=" "
  _ungrouped=
  _before=
  while [ "$_found" != "$_before" ]; do
    _before=$_found
    for _row in $_table; do
      parse_process "$_row"
      if [ "$_state" = Z ] || [ "$_pid" -lt 2 ] || contains "$_found" "$_pid"; then
        continue
      elif contains "$_leaders" "$_group"; then
        _found="$_found$_pid "
      elif contains "$_roots" "$_pid" || contains "$_leaders" "$_sid" || contains "$_found" "$_parent"; then
        _found="$_found$_pid "
        _ungrouped="$_ungrouped $_pid"
      fi
    done
  done
}
