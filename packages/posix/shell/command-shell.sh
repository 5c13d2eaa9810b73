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
  mark_shell "$_mark$_tag"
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
  { { watched feed; } | { watched relay_command "$@" 9<"$_stdin"; }; } 2>/dev/null || give_up
  open_pipes
}

# A subshell ends at a fork that fails, and the shell that waits for it would not know.
watched() {
  _step=$1
  trap give_up EXIT
  "$@"
  trap - EXIT
}

# No step of this may fork.
give_up() {
  if [ "${_step-}" = feed ]; then kill_readers; fi
  record broken >&4
  signal_identified KILL "$_self"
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
    [ "$_prefix" = "$_nonce" ] || exit
    [ "$_size" = 0 ] || copy_payload "$_size" || {
      # Only a broken pipe means that the command has closed its stdin. Where PIPE is ignored, that gives 1.
      case $? in 1 | 141) ;; *) exit ;; esac
      acknowledge input_refused
      trap - EXIT
      exec "$_cat" >/dev/null
    }
    # A payload that the end of the channel has cut short is no failure to take.
    if has_hung_up; then break; fi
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
