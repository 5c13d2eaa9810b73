# shellcheck shell=sh
# A shell that runs one command at a time. The build puts each sourced file in its place.

. ./dialect.sh
. ./protocol.sh
. ./relays.sh
. ./become.sh
. ./launch.sh
. ./stand-by.sh
. ./processes.sh
. ./hang-up.sh

prepare() {
  # Unlike an ignored signal, a handled one is not inherited. bash sends itself the INT of which a launcher has died.
  trap : PIPE INT HUP
  mark_shell "$_mark"
  name_descriptors
  watch_channel
  exec 4>&2
  prepare_launcher
  open_pipes
}

# Runs a request that is too long for read, which takes a byte at a time. Cut short, it lacks its closing brace.
spooled() {
  eval "$(take "$1")"
}

# run SOFT_LIMIT HARD_LIMIT CWD MERGE_STDERR PROGRAM ARGUMENT...
run() {
  require_pipes || return
  relay_command "$@" 9</dev/null 2>/dev/null
}

# The same with input. It comes through a pipe without a name, since opening /dev/stdin would block on a FIFO.
run_with_input() {
  require_pipes || return
  { feed | relay_command "$@" 9<"$_stdin"; } 2>/dev/null
  open_pipes
}

require_pipes() {
  [ "$_pipes" ] || open_pipes || {
    record said >&2
    record no_pipes
    discard_input
  }
}

# Passes frames of "NONCE SIZE more|last" and their bytes on. Frames need no end of input, which not every transport has.
feed() {
  while read -r _prefix _size _more; do
    [ "$_prefix" ] || continue
    [ "$_prefix" = "$_nonce" ] || return 0
    if [ "$_size" != 0 ] && ! take "$_size"; then
      acknowledge input_refused
      exec "$_cat" >/dev/null
    fi
    acknowledge fed
    [ "$_more" = more ] || return 0
  done
  hold_input
}

# Through the relays, so that it cannot land in the middle of a record that one of them is copying.
acknowledge() {
  record flush 1<>"$_err_by_reader"
  record "$1" 1<>"$_out_by_reader"
}
