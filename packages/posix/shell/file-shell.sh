# shellcheck shell=sh
# A shell that serves file calls and kills. It runs no user's command. The build puts each sourced file in its place.

. ./dialect.sh
. ./protocol.sh
. ./inspect.sh
. ./read.sh
. ./write.sh
. ./change.sh
. ./rename.sh
. ./pin.sh
. ./pinned-calls.sh
. ./pinned-trees.sh
. ./processes.sh
. ./terminal-guard.sh
. ./jobs.sh
. ./marker.sh
. ./lease.sh
. ./temp.sh

# A write that is cut off leaves no litter, no relay stays stopped, and no terminal open.
clean_up() {
  trap '' HUP PIPE TERM
  kill_doomed
  discard_stage
  release_relays
  hang_up_terminal
}

trap clean_up EXIT
# adbd ends the input and sends HUP at the same moment. A plain exit within the trap above would cut that one short.
trap 'clean_up; exit' HUP PIPE TERM
