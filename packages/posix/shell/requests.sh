# shellcheck shell=sh
# How requests arrive and records leave. Every variable of the engine starts with "_", so that it shadows nothing a
# command inherits.

_newline='
'

# The marker is put together here, so that no echo of a script and no list of processes can hold it.
# set_marker MARKER_START NONCE
set_marker() {
  _marker=$1$2
  _nonce=$2
}

# Runs one request a line. Without the nonce a line is a stray payload.
serve() {
  while next_request; do
    if [ "$_prefix" = "$_nonce" ]; then eval "$_request"; fi
  done
}

# A line without its newline was cut short, and fails.
next_request() {
  read -r _prefix _request
}

# A record is one short write, which a pipe never splits.
record() {
  echo "$_marker$*"
}
