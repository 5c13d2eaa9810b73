# shellcheck shell=sh
# Finds and signals the processes of commands. Lists are of pids or identities, between spaces.

. ./signals.sh

# Prints "PID:STATE:PARENT:GROUP:SESSION" for each process.
list_processes() {
  if [ "$_proc" ]; then
    # A process can give itself any name, so the pid comes from the file's name and the rest from the last bracket on.
    # One pattern with groups would take sed several times as long.
    grep -s ') ' /proc/[0-9]*/stat /dev/null |
      sed -n 's|^/proc/||; s|/stat:.*) |:|; s/ /:/; s/ /:/; s/ /:/; s/ .*//; /^[0-9]*:[A-Za-z]:[0-9]*:[0-9]*:[0-9]*$/p'
  elif [ "$_ps" ]; then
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

# Adds the groups of commands that have ended, or whose end was not seen, unless their ids may have been reused.
# add_former_groups IDENTITY...
add_former_groups() {
  for _former; do
    _leader=${_former%@*}
    is_safe_pid "$_leader" || continue
    case $_newline$_table in
      *"$_newline$_leader:"*) [ "$_former" != "$_leader" ] && ! is_reused "$_former" ;;
      *) has_tagged_member "$_leader" ;;
    esac || continue
    _leaders="$_leaders$_leader " _roots="$_roots$_leader "
  done
}

# Tells our group from a later one with the same id, whose leader has exited too, as a daemon's does.
has_tagged_member() {
  [ "$_tag" ] || return 0
  for _row in $_table; do
    parse_process "$_row"
    [ "$_group" = "$1" ] || [ "$_session" = "$1" ] || continue
    if grep -qs "^Max file locks  *$_tag " "/proc/$_pid/limits"; then return 0; fi
  done
  return 1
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
      if [ "$_state" = Z ] || [ "$_pid" -lt 2 ] || has "$_found" "$_pid"; then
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

# Signals each process once. It prints their identities, which it also leaves in $_identities, and in a second line the
# pids that this user may not signal. signal_processes SIGNAL MARKER LEADERS FORMER_LEADERS KNOWN_PROCESSES
# shellcheck disable=SC2086 # Lists are split on purpose.
signal_processes() {
  _identities=
  select_current $3
  _leaders=$_current
  [ "$_proc$_ps" ] || { signal_groups "$1" $4; return; }
  select_current $5
  _roots=$_leaders$_current
  case $1 in TERM | KILL) _doomed=$_leaders ;; esac
  [ -z "$2" ] || add_marked "$2"
  _table=$(list_processes)
  [ "$_table" ] || { kill_doomed; fail no_process_list; } || return
  _doomed=
  add_former_groups $4
  find_processes
  if [ "$_found" != " " ]; then
    for _leader in $_leaders; do send_signal "$1" "-$_leader"; done
    for _pid in $_loose; do send_signal "$1" "$_pid"; done
  fi
  identify_all $_found
  echo $_identities
  [ -z "$_proc" ] || for _pid in $_found; do send_signal 0 "$_pid" || [ ! -d "/proc/$_pid" ] || say "$_pid "; done
}

# Without a list of processes, only groups can be reached. signal_groups SIGNAL FORMER_LEADER...
signal_groups() {
  _signal=$1
  shift
  for _former; do send_signal 0 "$_former" || _leaders="$_leaders$_former "; done
  for _leader in $_leaders; do
    if send_signal "$_signal" "-$_leader"; then _identities="$_identities $_leader"; fi
  done
  echo "$_identities"
}

# A command that has used up the target's processes leaves none for a look at it, and a failed fork ends this shell.
kill_doomed() {
  for _leader in ${_doomed-}; do send_signal KILL "-$_leader"; done
  _doomed=
}

# As a timeout does: TERM, and KILL after 1 s. terminate_processes MARKER LEADERS FORMER_LEADERS
terminate_processes() {
  signal_processes TERM "$@" ""
  [ "$_identities" ] || return 0
  sleep 1
  # Again and again, for what was forked between a look at the processes and the signal.
  for _round in 1 2 3 4 5 6 7 8; do
    signal_processes KILL "$@" "$_identities"
    [ "$_identities" ] || return 0
  done
} >/dev/null

# Prints these processes if one of them is still alive. That needs no fork, and no look at all the others.
any_alive() {
  for _candidate; do
    if is_running "$_candidate"; then echo "$@" && return; fi
  done
  return 1
}

# Prints the pid of a terminal's command, unless a process from outside that terminal has it. unless_reused PID LEADER
unless_reused() {
  if [ "$_proc" ] && identify "$1" && ! has " $_process_parent $_process_session " "$2"; then return 0; fi
  echo "$1"
}

# Sets $_relays to those of these relays that have not ended by themselves. find_relays SHELL RELAYS
find_relays() {
  _relays='' _leaders=''
  select_current "$1"
  _roots=$_current
  _table=$(list_processes)
  [ "$_table" ] || return
  find_processes
  for _relay in $2; do
    if has "$_found" "$_relay"; then _relays="$_relays $_relay"; fi
  done
}

# It fails if the processes cannot be listed. signal_relays SIGNAL SHELL RELAYS
signal_relays() {
  find_relays "$2" "$3" || return
  for _relay in $_relays; do send_signal "$1" "$_relay" || :; done
}

# Stops them until the next line that is not blank, or the end of the channel. hold_relays SHELL RELAYS
hold_relays() {
  # ksh's wait takes a stopped child for one that has ended.
  case ${KSH_VERSION-} in *KSH*) _relays= ;; *) find_relays "$@" ;; esac
  # shellcheck disable=SC2086 # The list is split on purpose.
  identify_all $_relays
  _held_relays=$_identities
  for _relay in $_relays; do send_signal STOP "$_relay"; done
  while read -r _prefix _request && [ -z "$_prefix" ]; do :; done
  release_relays
}

# By identity, since they may have lost their parent by now.
release_relays() {
  for _relay in ${_held_relays-}; do signal_identified CONT "$_relay"; done
  _held_relays=
}
