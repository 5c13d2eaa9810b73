# shellcheck shell=sh
# Starts background commands and looks at their folders, which keeper.sh describes.

# The payload is the keeper's program. start_job SIZE LAUNCHER
start_job() {
  take "$1" | detach "$2" "$_temp" "$_proc" "$_setsid" "$_locale" "$_ps" "$_tag" 2>/dev/null | head -n 1
}

# A plain & would leave INT and QUIT ignored. The second setsid forks, since the first has made it a group's leader.
# shellcheck disable=SC2016 # The other shells expand these.
detach() {
  _shell=$1
  shift
  set -- -c 'eval "$(cat)"' execenv "$@"
  if [ "$_setsid" ]; then
    "$_setsid" "$_setsid" "$_sh" "$@"
  else
    "$_shell" -c 'set -m; "$@" <&0 &' execenv "$_shell" "$@"
  fi
}

# For a start whose answer was lost.
find_job() {
  for _file in "$_temp/$1"/pids.*; do [ ! -e "$_file" ] || echo "${_file##*/}"; done
}

# Sets $_job, $_status, $_running and $_kept, which says that the keeper is at work. Each fact is read before those
# that come about earlier, so that none is missed. look_at_job ID LEADER KEEPER, of which the last
# two are identities
look_at_job() {
  _job=$_temp/$1 _status='' _kept='' _running=''
  if is_running "$3" && [ ! -e "$_job/closed" ]; then _kept=yes; fi
  for _file in "$_job"/exit.*; do [ ! -e "$_file" ] || _status=${_file##*.}; done
  if [ "$_status" ]; then
    [ -e "$_job/lingered" ] || _running=$_kept
  elif [ "$_kept" ] || { [ -d "$_job" ] && is_running "$2"; }; then
    _running=yes
  fi
}

job_state() {
  look_at_job "$@"
  if [ "$_running" ]; then record running; else record ended "$_status"; fi
}

# These two print an identity for as long as the process is at work.
job_leader() {
  look_at_job "$@"
  [ "$_status" ] || [ -z "$_kept" ] || echo "$2"
}

job_keeper() {
  look_at_job "$@"
  [ -z "$_kept" ] || echo "$3"
}

# Silent, since a client that has exited would answer any output with SIGPIPE. kill_job MARKER ID LEADER KEEPER
kill_job() {
  _former=$3
  [ -z "$1" ] || _former=
  signal_processes KILL "$1" "$(job_leader "$2" "$3" "$4")" "$_former" ""
} >/dev/null 2>&1

# After job_state, prints each segment from a position on. read_spool STREAM MIB REST
read_spool() {
  for _file in "$_job/$1".*; do
    [ -e "$_file" ] || continue
    _mib=${_file%.*} _rest=${_file##*.} _skip=0
    _mib=${_mib##*.}
    [ $(($2 - _mib)) -le 3 ] || continue
    [ "$2" -lt "$_mib" ] || _skip=$((($2 - _mib) * 1048576 + $3 - _rest))
    [ "$_skip" -ge 0 ] || _skip=0
    record segment "$1" "$_mib" "$_rest" "$_skip"
    # It may have been removed by now, as the oldest.
    [ ! -s "$_file" ] || tail -c "+$((_skip + 1))" "$_file" || [ ! -e "$_file" ] || return
  done
}

drop_job() {
  look_at_job "$@"
  [ -z "$_kept" ] || send_signal KILL "-${3%@*}"
  rm -rf "$_job"
}
