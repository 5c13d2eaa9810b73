# shellcheck shell=sh
# Starts a command in a group of its own. The request has defined set_variables, and $_text if no argument can hold it.

launch() {
  if [ "${_text-}" ]; then
    say "$_text" 5>&- 6>&- | start_group "$@" 3<"$_stdin"
  else
    start_group "$@"
  fi
}

# A plain & would leave INT and QUIT ignored for good.
start_group() {
  if [ "$_setsid" ]; then
    (read -r _pid _rest </proc/self/stat && record started "$_pid" >&5 && become "$@")
  else
    set -m
    become "$@" &
    set +m
    record started "$!" >&5
    wait "$!"
  fi
}

# become SOFT_LIMIT HARD_LIMIT CWD MERGE_STDERR PROGRAM ARGUMENT...
become() {
  # shellcheck disable=SC3045 # The limit on file locks is -x, or -w in dash.
  [ -z "$1" ] || { ulimit -S -x "$1" && ulimit -H -x "$2"; } || { ulimit -S -w "$1" && ulimit -H -w "$2"; }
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
