# The watchdog cleans up an env whose client is gone. It is detached from every channel, and prints only "started …".
# A file shell sends it URG to renew the lease and WINCH to stop it. Most programs ignore both, should a pid be reused.

. ../protocol/base.sh
. ../processes/table.sh
. ../processes/kill.sh
. ../jobs/state.sh

# The arguments come from start_detached.
_temp=$1 _has_proc=$2 _has_ps=$5 _fallback_limit=$6

# The lease lapses after TICKS sleeps of TICK_SECONDS without a renewal.
# run_watchdog TICKS TICK_SECONDS COMMAND_MARKER SHELL_LIMIT STOPS_SANDBOX
run_watchdog() {
  _ticks=$1 _tick_seconds=$2 _command_marker=$3 _shell_limit=$4 _stops_sandbox=$5
  trap '' HUP INT TERM PIPE
  trap '_renewed=yes' URG
  trap '_stopped=yes' WINCH
  cd / || exit
  # Take a different limit from the engine's shells, so that the watchdog does not kill itself with them.
  mark_shell "${_shell_limit:+$((_shell_limit + 1))}"
  _renewed=yes _stopped='' _init_pid=''
  [ -z "$_stops_sandbox" ] || find_init
  identify "$$"
  ensure_temp && true >"$_temp/watchdog.$_identity"
  echo "started $_identity"
  exec >/dev/null </dev/null 3<&- 4<&- 5<&- 6<&- 7<&- 8<&- 9<&-
  wait_for_lapse || exit 0
  clean_up_env
}

# Counts sleeps instead of reading the clock. So a clock change has no effect, and pausing the sandbox uses up one tick.
wait_for_lapse() {
  until [ "$_stopped" ]; do
    if [ "$_renewed" ]; then
      _renewed='' _ticks_left=$_ticks
      [ -z "$_init_pid" ] || kill -USR1 "$_init_pid"
    fi
    [ "$_ticks_left" -gt 0 ] || return 0
    sleep "$_tick_seconds" &
    if [ -z "$_stopped" ] && wait "$!"; then
      _ticks_left=$((_ticks_left - 1))
    else
      kill -KILL "$!"
      wait
    fi
  done
  return 1
}

# Finds the process that runs sandbox/init.sh. That is pid 1, or in a shared PID namespace the lowest such pid that has our
# root folder. It is signalled with a plain kill, since send_signal refuses pid 1. The [_] keeps grep from matching itself.
find_init() {
  [ "$_has_proc" ] || return 0
  # shellcheck disable=SC2013 # These paths contain no spaces.
  for _file in $(grep -ls 'eval ".[_]init"' /proc/[0-9]*/cmdline); do
    _pid=${_file#/proc/}
    _pid=${_pid%/*}
    [ "$_pid" = 1 ] || [ "/proc/$_pid/root/" -ef / ] || continue
    [ "$_pid" -gt "${_init_pid:-$_pid}" ] || _init_pid=$_pid
  done
}

clean_up_env() {
  _job_leaders='' _saved_groups=''
  # Without markers, the commands can only be found from the files in the temporary folder.
  if [ -z "$_command_marker" ]; then load_saved_groups; fi
  terminate_processes "$_command_marker" "$_job_leaders" "$_saved_groups"
  # End the engine's shells too. Some transports never close their input when the client is gone.
  [ -z "$_shell_limit" ] || terminate_processes "$_shell_limit [0-9a-z]*" "" ""
  remove_temp
  [ -z "$_init_pid" ] || kill -USR2 "$_init_pid"
}

load_saved_groups() {
  for _saved in "$_temp"/group.*; do [ ! -e "$_saved" ] || _saved_groups="$_saved_groups ${_saved##*.}"; done
  for _saved in "$_temp"/*/pids.*; do
    [ -e "$_saved" ] || continue
    _folder=${_saved%/*} _pids=${_saved##*/pids.}
    _saved_groups="$_saved_groups ${_pids%.*}"
    set -- "${_folder##*/}" "${_pids%.*}" "${_pids##*.}"
    _job_leaders="$_job_leaders $(job_leader "$@") $(job_keeper "$@")"
  done
}
