# shellcheck disable=SC2154 # The client sets the variables that describe the command.
# The engine's part of the script that runs in a terminal. The client appends $_sh, a call of prepare_terminal, a function
# start_command that calls run_in_terminal, and packages/core/shell/terminal.sh. commands/exec.sh lists the variables
# that describe the command.

. ../target/environment.sh
. ../protocol/records.sh
. ../processes/markers.sh

# This shell gets its own marker, so that destroy finds it but a kill of the command does not.
# prepare_terminal SOFT_LIMIT HARD_LIMIT
prepare_terminal() {
  set_up_environment
  # Remove this script now, because the command's variables in it may be secret.
  rm -f "$0"
  set_marker "$1" "$2" 2>/dev/null
}

# run_in_terminal PROGRAM ARGUMENT...
run_in_terminal() {
  if [ "${_long_text-}" ]; then
    print_text "$_long_text" | (exec_in_terminal "$@") 3<&0 <&1
  else
    (exec_in_terminal "$@")
  fi
}

# Unlike exec_command, this stays in the POSIX session and does not reopen its output: root may own the terminal device.
exec_in_terminal() {
  set_marker "$_soft_limit" "$_hard_limit"
  enter_terminal "$_cwd" "$_sh"
  unset OLDPWD
  if [ "$_locale" ]; then LC_ALL=${_locale#=}; else unset LC_ALL; fi
  set_variables
  exec "$@" 2>&1
}
