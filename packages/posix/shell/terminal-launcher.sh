# shellcheck shell=sh
# The engine's part of a terminal's script. The client adds the dialect, a call of prepare_terminal, a start_command
# that calls run, and the leader of @execenv/core.

. ./dialect.sh
. ./protocol.sh
. ./marker.sh

# The leader has a marker of its own, so that destroy finds it and a kill of the command does not.
# prepare_terminal SOFT_LIMIT HARD_LIMIT
prepare_terminal() {
  begin "" "" "" >/dev/null
  # The script holds the command's variables.
  rm -f "$0"
  take_marker "$1" "$2" 2>/dev/null
}

# run SOFT_LIMIT HARD_LIMIT CWD MERGE_STDERR PROGRAM ARGUMENT...
run() {
  if [ "${_text-}" ]; then
    say "$_text" | (become_in_terminal "$@") 3<&0 <&1
  else
    (become_in_terminal "$@")
  fi
}

# Unlike become, it keeps the session, and the descriptors: the terminal may be root's, and not open by name.
become_in_terminal() {
  take_marker "$1" "$2"
  enter_terminal "$3" "$_sh"
  unset OLDPWD
  shift 4
  if [ "$_locale" ]; then LC_ALL=${_locale#=}; else unset LC_ALL; fi
  set_variables
  exec "$@" 2>&1
}
