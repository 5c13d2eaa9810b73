# shellcheck shell=sh disable=SC3045
# The limit on file locks, by which the processes of an env are found. It is -x, or -w in dash.

# A command has a soft limit of its own, and its env's hard one. take_marker SOFT_LIMIT HARD_LIMIT
take_marker() {
  [ -z "$1" ] || { ulimit -S -x "$1" && ulimit -H -x "$2"; } || { ulimit -S -w "$1" && ulimit -H -w "$2"; }
}

# The engine's shells share one soft limit, by which the watchdog finds them.
mark_shell() {
  [ -z "$1" ] || set_soft_limit "$1" || :
} 2>/dev/null

set_soft_limit() {
  ulimit -S -x "$1" || ulimit -S -w "$1"
}
