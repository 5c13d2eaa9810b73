# shellcheck shell=sh
# Ends an env whose client is gone, from a session of its own that holds nothing of a channel. It answers in one line.
# The client renews the lease with URG and calls it off with WINCH, which most programs ignore.

. ./dialect.sh
. ./protocol.sh
. ./processes.sh
. ./jobs.sh
. ./temp.sh
. ./marker.sh

_temp=$1 _proc=$2 _ps=$5 _tag=$6

# watch TICKS TICK_SECONDS COMMAND_MARKER SHELL_MARK STOPS_SANDBOX
watch() {
  trap '' HUP INT TERM PIPE
  trap '_renewed=yes' URG
  trap '_called_off=yes' WINCH
  cd / || exit
  mark_shell "${4:+$(($4 + 1))}"
  _renewed=yes _called_off='' _init=''
  [ -z "$5" ] || find_init
  identify "$$"
  ensure_temp && true >"$_temp/watchdog.$_identity"
  echo "started $_identity"
  exec >/dev/null </dev/null 3<&- 4<&- 5<&- 6<&- 7<&- 8<&- 9<&-
  await_lapse "$1" "$2" || exit 0
  end_env "$3" "$4"
}

# It counts sleeps and reads no clock, so a wrong clock costs nothing, and a pause of the sandbox costs one tick.
await_lapse() {
  until [ "$_called_off" ]; do
    if [ "$_renewed" ]; then
      _renewed='' _left=$1
      [ -z "$_init" ] || kill -USR1 "$_init"
    fi
    [ "$_left" -gt 0 ] || return 0
    sleep "$2" &
    if [ -z "$_called_off" ] && wait "$!"; then
      _left=$((_left - 1))
    else
      kill -KILL "$!"
      wait
    fi
  done
  return 1
}

# sandbox-init.sh is pid 1, unless the sandbox shares its processes with others. It is the one pid 1 that is signalled.
find_init() {
  [ "$_proc" ] || return 0
  # shellcheck disable=SC2013 # These names hold no spaces.
  for _file in $(grep -ls 'eval ".[_]init"' /proc/[0-9]*/cmdline); do
    _pid=${_file#/proc/}
    _pid=${_pid%/*}
    # shellcheck disable=SC3013 # Every shell that we run on has -ef.
    [ "$_pid" = 1 ] || [ "/proc/$_pid/root/" -ef / ] || continue
    [ "$_pid" -gt "${_init:-$_pid}" ] || _init=$_pid
  done
}

end_env() {
  _job_leaders='' _left_groups=''
  # Without markers, these names are all that is known of the commands.
  if [ -z "$1" ]; then add_noted_groups; fi
  terminate_processes "$1" "$_job_leaders" "$_left_groups"
  # Some transports never tell a shell that its client is gone.
  [ -z "$2" ] || terminate_processes "$2 [0-9a-z]*" "" ""
  remove_temp
  [ -z "$_init" ] || kill -USR2 "$_init"
}

add_noted_groups() {
  for _note in "$_temp"/group.*; do [ ! -e "$_note" ] || _left_groups="$_left_groups ${_note##*.}"; done
  for _note in "$_temp"/*/pids.*; do
    [ -e "$_note" ] || continue
    _folder=${_note%/*} _pids=${_note##*/pids.}
    set -- "${_folder##*/}" "${_pids%.*}" "${_pids##*.}"
    _left_groups="$_left_groups $2"
    _job_leaders="$_job_leaders $(job_leader "$@") $(job_keeper "$@")"
  done
}
