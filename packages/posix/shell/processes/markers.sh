# A marker is a pair of values for the limit on file locks. Linux does not enforce that limit, children inherit it and
# /proc shows it, so it identifies all descendants of a process. The flag of ulimit is -x, or -w in dash.

# Each command has its own soft limit. All commands of an env share the hard limit. set_marker SOFT_LIMIT HARD_LIMIT
set_marker() {
  [ -z "$1" ] || { ulimit -S -x "$1" && ulimit -H -x "$2"; } || { ulimit -S -w "$1" && ulimit -H -w "$2"; }
}

# The engine's shells share one soft limit, so that the watchdog can find and end them. mark_shell SOFT_LIMIT
mark_shell() {
  [ -z "$1" ] || set_soft_limit "$1" || :
} 2>/dev/null

set_soft_limit() {
  ulimit -S -x "$1" || ulimit -S -w "$1"
}
