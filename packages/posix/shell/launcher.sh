# shellcheck shell=sh
# A shell that waits in a session of its own to become the next command. What it prints goes to its parent: "ran", or a
# request that it leaves to the parent. Its arguments are the locale and the two relays.

. ./requests.sh
. ./identity.sh
. ./become.sh

unset _launcher
_locale=$1 _out_relay=$2 _err_relay=$3
_setsid='' _proc=yes
_out_by_writer=/proc/self/fd/5 _err_by_writer=/proc/self/fd/6

run() {
  # Another command may have killed any of these while we waited.
  kill -0 "$PPID" || exit
  if ! is_alive "$_out_relay" || ! is_alive "$_err_relay"; then hand_back; fi
  echo ran
  # dash takes half a millisecond to read a start time. With a marker, that is not needed once the parent is gone.
  if [ "$1" ]; then _identity=$$@p$PPID; else identify "$$"; fi
  record started "$_identity" "$_out_relay" "$_err_relay" >&5
  become "$@" 9</dev/null
}

# A zombie has no descriptors.
is_alive() {
  [ -e "/proc/$1/fd/0" ]
}

run_with_input() { hand_back; }
spooled() { hand_back; }

hand_back() {
  say "$_request"
  exit
}
