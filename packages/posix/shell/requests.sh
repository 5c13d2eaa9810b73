# shellcheck shell=sh
# How requests arrive and records leave. Every variable of the engine starts with "_", and the build has each unset
# first, so that none is exported to a command.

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

# say TEXT prints the text, and field TEXT adds a NUL.
# mksh has no printf of its own, and a program's arguments are public.
case ${KSH_VERSION-} in
  *KSH*)
    say() { print -rn -- "$1"; }
    field() { print -rn -- "$1" && print -n '\0000'; }
    ;;
  *)
    say() { printf %s "$1"; }
    field() { printf '%s\0' "$1"; }
    ;;
esac
