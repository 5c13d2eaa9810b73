# Reads a job's state from its folder, whose files programs/keeper.sh describes. Each function takes the job's id, the
# identity of its command's first process, and the identity of its keeper.

# Sets $_exit_status, $_job_running and $_keeper_running. Later events are checked before earlier ones, so that an event
# which happens between two checks is not missed. load_job ID LEADER KEEPER
load_job() {
  _job_folder=$_temp/$1 _job_leader=$2 _keeper=$3 _exit_status='' _keeper_running='' _job_running=''
  if is_running "$_keeper" && [ ! -e "$_job_folder/closed" ]; then _keeper_running=yes; fi
  for _file in "$_job_folder"/exit.*; do [ ! -e "$_file" ] || _exit_status=${_file##*.}; done
  if [ "$_exit_status" ]; then
    [ -e "$_job_folder/lingered" ] || _job_running=$_keeper_running
  elif [ "$_keeper_running" ] || { [ -d "$_job_folder" ] && is_running "$_job_leader"; }; then
    _job_running=yes
  fi
}

# Prints the identity of the command's first process, or nothing once that may have exited.
job_leader() {
  load_job "$@"
  [ "$_exit_status" ] || [ -z "$_keeper_running" ] || echo "$_job_leader"
}

# Prints the keeper's identity, or nothing once it has finished.
job_keeper() {
  load_job "$@"
  [ -z "$_keeper_running" ] || echo "$_keeper"
}
