# shellcheck shell=sh
# Finds and signals the processes of commands. Lists are of numbers, between spaces.

# Prints "PID:STATE:PARENT:GROUP:SESSION" for each process.
list_processes() {
  if [ "$_proc" ]; then
    # A process can give itself any name, so the pid comes from the file's name and the rest from the last bracket on.
    # One pattern with groups would take sed several times as long.
    grep -s ') ' /proc/[0-9]*/stat /dev/null |
      sed -n 's|^/proc/||; s|/stat:.*) |:|; s/ /:/; s/ /:/; s/ /:/; s/ .*//; /^[0-9]*:[A-Za-z]:[0-9]*:[0-9]*:[0-9]*$/p'
  else
    ps -A -o pid= -o stat= -o ppid= -o pgid= |
      sed -n 's|^ *\([0-9]*\)  *\(.\)[^ ]*  *\([0-9]*\)  *\([0-9]*\) *$|\1:\2:\3:\4:\4|p'
  fi
}

# Sets $_pid, $_state, $_parent, $_group and $_session from one of those rows.
parse_process() {
  IFS=:
  # shellcheck disable=SC2086 # Splitting is the point.
  set -- $1
  unset IFS
  _pid=$1 _state=$2 _parent=$3 _group=$4 _session=$5
}

has() {
  case $1 in *" $2 "*) true ;; *) false ;; esac
}

# Adds the processes whose limit on file locks is "SOFT HARD" to $_roots.
add_marked() {
  # shellcheck disable=SC2013 # These names hold no spaces.
  for _file in $(grep -ls "^Max file locks  *${1% *}  *${1#* } " /proc/[0-9]*/limits); do
    _file=${_file#/proc/}
    _roots="$_roots${_file%/*} "
  done
}

# A group whose leader had exited is not ours any more once a process has that pid again.
add_former_groups() {
  for _leader; do
    case $_newline$_table in *"$_newline$_leader:"*) ;; *) _leaders="$_leaders$_leader " ;; esac
  done
}

# Sets $_found to the roots, the leaders with their groups and sessions, and all that descends from any of them.
# $_loose is those of them that no signal to a leader's group reaches.
find_processes() {
  _found=" "
  _loose=
  _before=
  while [ "$_found" != "$_before" ]; do
    _before=$_found
    for _row in $_table; do
      parse_process "$_row"
      if [ "$_state" = Z ] || has "$_found" "$_pid"; then
        continue
      elif has "$_leaders" "$_group"; then
        _found="$_found$_pid "
      elif has "$_roots" "$_pid" || has "$_leaders" "$_session" || has "$_found" "$_parent"; then
        _found="$_found$_pid "
        _loose="$_loose $_pid"
      fi
    done
  done
}

# Signals each process once, and prints them, and in a second line those that this user may not signal.
# signal_processes SIGNAL MARKER LEADERS FORMER_LEADERS KNOWN_PIDS
# shellcheck disable=SC2086 # Lists are split on purpose.
signal_processes() {
  _leaders=" $3 "
  _roots=" $3 $5 "
  case $1 in TERM | KILL) _doomed=$3 ;; esac
  [ -z "$2" ] || add_marked "$2"
  _table=$(list_processes)
  [ "$_table" ] || { kill_doomed; fail no_process_list; } || return
  _doomed=
  add_former_groups $4
  find_processes
  if [ "$_found" != " " ]; then
    for _leader in $_leaders; do kill "-$1" "-$_leader"; done
    [ -z "$_loose" ] || kill "-$1" $_loose
  fi 2>/dev/null
  echo $_found
  for _pid in $_found; do kill -0 "$_pid" || [ ! -d "/proc/$_pid" ] || say "$_pid "; done 2>/dev/null
}

# A command that has used up the target's processes leaves none for a look at it, and a failed fork ends this shell.
kill_doomed() {
  for _leader in ${_doomed-}; do kill -KILL "-$_leader"; done 2>/dev/null
  _doomed=
}

# As a timeout does: TERM, and KILL after 1 s. terminate_processes MARKER LEADERS FORMER_LEADERS
terminate_processes() {
  signal_processes TERM "$@" ""
  [ "$_found" != " " ] || return 0
  sleep 1
  # Again and again, for what was forked between a look at the processes and the signal.
  for _round in 1 2 3 4 5 6 7 8; do
    signal_processes KILL "$@" "$_found"
    [ "$_found" != " " ] || return 0
  done
} >/dev/null

# Prints these processes if one of them is still alive. That needs no fork, and no look at all the others.
any_alive() {
  for _pid; do
    read -r _row <"/proc/$_pid/stat" || continue
    case ${_row##*) } in [ZX]*) ;; *) echo "$@" && return ;; esac
  done 2>/dev/null
  return 1
}

is_running() {
  if [ "$_proc" ]; then any_alive "$1" >/dev/null; else kill -0 "$1" 2>/dev/null; fi
}

# Signals those of these relays that have not ended by themselves.
# signal_relays SIGNAL SHELL RELAYS
signal_relays() {
  _table=$(list_processes)
  _leaders=
  _roots=" $2 "
  find_processes
  for _relay in $3; do
    if has "$_found" "$_relay"; then kill "-$1" "$_relay"; fi
  done
}

# Stops them until the next line that is not blank, or the end of the channel.
# hold_relays SHELL RELAYS
hold_relays() {
  _held_relays=$2
  # ksh's wait takes a stopped child for one that has ended.
  case ${KSH_VERSION-} in *KSH*) ;; *) signal_relays STOP "$@" ;; esac
  while read -r _prefix _request && [ -z "$_prefix" ]; do :; done
  release_relays
}

# They may have lost their parent by now. CONT does no harm to a process that has taken the pid of one.
release_relays() {
  # shellcheck disable=SC2086 # The list is split on purpose.
  [ -z "${_held_relays-}" ] || kill -CONT $_held_relays 2>/dev/null
  _held_relays=
}
