# Requests about jobs (background commands). ID, LEADER and KEEPER are as in state.sh. start_detached starts a job.

# Prints "pids.LEADER.KEEPER" if the job has started. The client asks if the reply to the start was lost. find_job ID
find_job() {
  for _file in "$_temp/$1"/pids.*; do [ ! -e "$_file" ] || echo "${_file##*/}"; done
}

# job_state ID LEADER KEEPER
job_state() {
  load_job "$@"
  if [ "$_job_running" ]; then send_record running; else send_record ended "$_exit_status"; fi
}

# Prints nothing, because the client may have exited and a write would then raise SIGPIPE. kill_job MARKER ID LEADER KEEPER
kill_job() {
  _marker=$1
  shift
  if [ "$_marker" ]; then _ended_leaders=; else _ended_leaders=$2; fi
  signal_processes KILL "$_marker" "$(job_leader "$@")" "$_ended_leaders"
} >/dev/null 2>&1

# Prints a stream's output from an offset on, with a record before each segment file (see spool.sh). job_state must run
# first. The offset is in two parts, because mksh's arithmetic has 32 bits. read_spool STREAM MIB REMAINDER
read_spool() {
  _from_mib=$2 _from_rest=$3
  for _file in "$_job_folder/$1".*; do
    [ -e "$_file" ] || continue
    _mib=${_file%.*} _rest=${_file##*.} _skip=0
    _mib=${_mib##*.}
    # Skip a segment that ends before the offset for certain. The distance in bytes could overflow.
    [ $((_from_mib - _mib)) -le 3 ] || continue
    [ "$_from_mib" -lt "$_mib" ] || _skip=$(((_from_mib - _mib) * 1048576 + _from_rest - _rest))
    [ "$_skip" -ge 0 ] || _skip=0
    send_record segment "$1" "$_mib" "$_rest" "$_skip"
    # tail fails harmlessly if the keeper has just removed this segment as the oldest.
    [ ! -s "$_file" ] || tail -c "+$((_skip + 1))" "$_file" || [ ! -e "$_file" ] || return
  done
}

# Kills the keeper and removes the job's folder. remove_job ID LEADER KEEPER
remove_job() {
  load_job "$@"
  [ -z "$_keeper_running" ] || send_signal KILL "-${_keeper%@*}"
  rm -rf "$_job_folder"
}
