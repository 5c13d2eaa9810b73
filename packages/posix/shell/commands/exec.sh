# shellcheck disable=SC2154 # The client sets the variables below.
# Replaces a shell process with the user's command. The client describes the command (src/commands/launch-request.ts) in:
#
#   "$@"                       its program and arguments
#   $_cwd                      its working folder
#   $_soft_limit $_hard_limit  its marker (see processes/markers.sh), or empty
#   $_merge_stderr             set if its stderr goes to its stdout
#   $_long_text                its shell text, if that is too long for an argument
#   set_variables              a function that exports and unsets its environment variables

# exec_command PROGRAM ARGUMENT...
exec_command() {
  set_marker "$_soft_limit" "$_hard_limit"
  cd -P "$_cwd" || {
    # A job's keeper has no nonce, because it has no channel to send records on.
    [ -z "${_nonce-}" ] || send_record no_cwd >&5
    exit 1
  }
  unset OLDPWD
  # Open the pipes again, so that a command which makes its output non-blocking does not affect our descriptors.
  exec >"$_out_via_writer"
  if [ "$_merge_stderr" ]; then exec 6>&1; else exec 6>"$_err_via_writer"; fi
  if [ "$_setsid" ]; then set -- "$_setsid" "$@"; fi
  if [ "$_locale" ]; then LC_ALL=${_locale#=}; else unset LC_ALL; fi
  set_variables
  # Redirect stderr last: the shell may warn above about a locale that it lacks, and that is not the command's output.
  exec "$@" <&9 2>&6 4>&- 5>&- 6>&- 9<&-
}

# Tells the client the identity of the command's process, and the pids of the relays that copy its output.
report_started() {
  send_record started "$_identity" "$_out_relay" "$_err_relay" >&5
}
