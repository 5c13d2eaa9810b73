# shellcheck shell=sh
# Runs one background command and spools its output, in a session of its own that holds nothing of a channel. It
# answers in one line. The client adds calls of prepare_job and run, and then all that it knows is in the job's folder:
#
#   pids.LEADER.KEEPER   the command has started, and these are the two identities
#   exit.STATUS          it has exited
#   lingered             that was 2 s ago, and children still hold its output
#   closed               its output has ended, and so does this shell
#
# They are names, which a full disk can still take. spool.sh adds the output.

. ./dialect.sh
. ./protocol.sh
. ./signals.sh
. ./become.sh
. ./launch.sh
. ./spool.sh

_temp=$1 _proc=$2 _setsid=$3 _locale=$4

# prepare_job ID KEPT_MIB SOFT_LIMIT HARD_LIMIT
prepare_job() {
  _job=$_temp/$1 _kept_segments=$(($2 + 1))
  take_marker "$3" "$4"
  identify "$$"
  _self=$_identity
  name_descriptors
  _out_by_writer=$_descriptors/5 _err_by_writer=$_descriptors/6 _out_relay='' _err_relay=''
  choose_copier || refuse missing dd
  for _tool in tee wc; do command -v "$_tool" >/dev/null || refuse missing "$_tool"; done
  choose_appender
}

# run SOFT_LIMIT HARD_LIMIT CWD MERGE_STDERR PROGRAM ARGUMENT...
run() {
  (cd -P "$3") || refuse no_cwd
  ensure_folder || refuse no_folder
  exec 4>&1 >/dev/null </dev/null 7<&- 8<&-
  # With exec, since a shell keeps a copy of what it redirects for one command, and that would hold a pipe open.
  (
    exec 5>&1 >/dev/null
    (exec 6>&1 >/dev/null && await_command "$@") | (exec 4>&- 5>&- && spool stderr)
  ) | (exec 4>&- && spool stdout)
  note closed
  send_signal KILL "-$$"
}

await_command() {
  launch "$@" 9</dev/null
  note "exit.$?"
  exec 4>&- 5>&- 6>&-
  # A program of its own, since a subshell of mksh holds a hidden copy of each pipe that it descends from.
  # shellcheck disable=SC2016 # The other shell expands it.
  sh -c 'sleep 2 && true >"$1"' execenv "$_job/lingered" &
}

# In place of the record that a command shell would send.
record() {
  [ "$1" = started ] || return 0
  note "pids.$2.$_self"
  echo "started $2 $_self" >&4
}

refuse() {
  echo "$*"
  exit
}

note() {
  ensure_folder && true >"$_job/$1"
}

# A command may have removed it.
ensure_folder() {
  [ -d "$_job" ] || { ensure_temp && mkdir -p "$_job"; }
}
