# The launcher waits in a new POSIX session for the next request, and then execs the command (see commands/prestart.sh).
# Its parent, a command shell, reads its stdout: either "ran", or a request that the parent must run itself.

. ../protocol/records.sh
. ../processes/identity.sh
. ../processes/markers.sh
. ../commands/exec.sh

unset _launcher
_locale=$1 _out_relay=$2 _err_relay=$3
_setsid='' _has_proc=yes
_out_via_writer=/proc/self/fd/5 _err_via_writer=/proc/self/fd/6

# Only a request that ends in a call of run_command can be run here. The part before that call describes the command.
await_request() {
  while read -r _prefix _request; do
    [ "$_prefix" = "$_nonce" ] || continue
    case $_request in *'; run_command "$@"') eval "${_request%;*}" ;; *) return_request ;; esac
    exec_in_launcher "$@"
  done
}

exec_in_launcher() {
  # Another command may have killed the parent or a relay while we waited. A zombie has no descriptors.
  kill -0 "$PPID" || exit
  if [ ! -e "/proc/$_out_relay/fd/0" ] || [ ! -e "/proc/$_err_relay/fd/0" ]; then return_request; fi
  echo ran
  # Reading the start time takes dash 0.5 ms. The parent's pid is enough if a marker can find the command once orphaned.
  if [ "$_soft_limit" ]; then _identity=$$@p$PPID; else identify "$$"; fi
  report_started
  exec_command "$@" 9</dev/null
}

return_request() {
  print_text "$_request"
  exit
}
