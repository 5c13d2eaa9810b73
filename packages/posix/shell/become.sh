# shellcheck shell=sh
# The last steps of a shell that turns into a command. The request has defined set_variables.

. ./marker.sh

# become SOFT_LIMIT HARD_LIMIT CWD MERGE_STDERR PROGRAM ARGUMENT...
become() {
  take_marker "$1" "$2"
  cd -P "$3" || {
    record no_cwd >&5
    exit 1
  }
  unset OLDPWD
  # Opened anew, so that a command which makes its output non-blocking does not make ours so.
  exec >"$_out_by_writer"
  if [ "$4" ]; then exec 6>&1; else exec 6>"$_err_by_writer"; fi
  shift 4
  if [ "$_setsid" ]; then set -- "$_setsid" "$@"; fi
  if [ "$_locale" ]; then LC_ALL=${_locale#=}; else unset LC_ALL; fi
  set_variables
  # Only now is stderr the command's, since a shell warns there when it is given a locale that it lacks.
  exec "$@" <&9 2>&6 4>&- 5>&- 6>&- 9<&-
}
