# A keeper runs one job (a background command) and saves its output. It is detached from every channel, and prints only
# one line: "started …", or why the job did not start. The client appends calls of set_marker, prepare_job and run_job.
#
# The job's state is in the names of empty files in its folder, which can be created even on a full disk:
#
#   pids.LEADER.KEEPER   the command has started; these are the identities of its first process and of this shell
#   exit.STATUS          the command has exited
#   lingered             it exited 2 s ago, and its children still have its output open
#   closed               its output has ended, and this shell is exiting
#
# jobs/spool.sh adds the files that hold the output.

. ../protocol/base.sh
. ../commands/exec.sh
. ../commands/launch.sh
. ../jobs/spool.sh

# The arguments come from start_detached.
_temp=$1 _has_proc=$2 _setsid=$3 _locale=$4

# prepare_job ID KEPT_MIB
prepare_job() {
  _job_folder=$_temp/$1 _max_segments=$(($2 + 1))
  identify "$$"
  _keeper=$_identity
  set_descriptor_paths
  _out_via_writer=$_descriptors/5 _err_via_writer=$_descriptors/6
  probe_copier || refuse_job missing dd
  for _tool in tee wc; do command -v "$_tool" >/dev/null || refuse_job missing "$_tool"; done
  case $(tee --version 2>&1 </dev/null) in *"GNU coreutils"*) _gnu_tee=yes ;; *) _gnu_tee= ;; esac
}

# run_job PROGRAM ARGUMENT...
run_job() {
  (cd -P "$_cwd") || refuse_job no_cwd
  ensure_job_folder || refuse_job no_folder
  exec 4>&1 >/dev/null </dev/null 7<&- 8<&-
  # Redirect with exec. For a redirection on one command the shell keeps a backup, which would hold the pipe open.
  (
    exec 5>&1 >/dev/null
    (exec 6>&1 >/dev/null && launch_job "$@") | (exec 4>&- 5>&- && spool stderr)
  ) | (exec 4>&- && spool stdout)
  touch_job_file closed
  send_signal KILL "-$$"
}

launch_job() {
  launch report_job_started "$@" 9</dev/null
  touch_job_file "exit.$?"
  exec 4>&- 5>&- 6>&-
  # Use a new sh: a subshell of mksh would hold hidden copies of the pipes, and so keep the output from ending.
  # shellcheck disable=SC2016 # The child shell expands it.
  sh -c 'sleep 2 && true >"$1"' execenv "$_job_folder/lingered" &
}

report_job_started() {
  touch_job_file "pids.$_identity.$_keeper"
  echo "started $_identity $_keeper" >&4
}

refuse_job() {
  echo "$*"
  exit
}

touch_job_file() {
  ensure_job_folder && true >"$_job_folder/$1"
}

# A command may have removed the folder.
ensure_job_folder() {
  [ -d "$_job_folder" ] || { ensure_temp && mkdir -p "$_job_folder"; }
}
