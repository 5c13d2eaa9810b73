# shellcheck shell=sh
# The limit by which a process is found later.

# take_marker SOFT_LIMIT HARD_LIMIT
take_marker() {
  # shellcheck disable=SC3045 # The limit on file locks is -x, or -w in dash.
  [ -z "$1" ] || { ulimit -S -x "$1" && ulimit -H -x "$2"; } || { ulimit -S -w "$1" && ulimit -H -w "$2"; }
}
