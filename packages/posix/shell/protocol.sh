# shellcheck shell=sh
# What both kinds of shell need: their start, replies, payloads and the temporary folder.

. ./requests.sh
. ./identity.sh

# begin MARKER_START NONCE ID
begin() {
  set_marker "$1" "$2"
  _id=$3
  # Tools must speak English and take any byte as it is. Commands get the locale back.
  _locale=${LC_ALL+=$LC_ALL}
  export LC_ALL=C
  # Below level 2, a bash that sees these takes itself for sshd's own and reads ~/.bashrc. An exec can take one level off.
  if [ "${SSH_CLIENT-}${SSH2_CLIENT-}" ]; then export SHLVL=2; fi
  if [ -t 0 ] || [ -t 1 ]; then record terminal; fi
  # What rc files printed before this is not ours.
  identify "$$"
  record begin "$_identity" >&2
  record begin "$_identity"
}

# Names the processes that this shell can see, for the client to compare with another's.
print_namespace() {
  [ -z "$_proc" ] || readlink /proc/self/ns/pid 2>/dev/null
}

# Ends both streams of a reply.
reply() {
  record said >&2
  record "done" "$1"
}

# Copies a payload of $1 bytes from stdin to stdout. A short one is no failure.
copy_payload() {
  # BusyBox's head reads ahead, so nothing may follow a payload.
  if [ "$_gnu_dd" ]; then dd bs=131072 count="$1" iflag=fullblock,count_bytes status=none; else head -c "$1"; fi
}

# The same, in the system's words if it fails. BusyBox's head calls a full disk an "I/O error".
take() {
  if [ "$_gnu_dd" ]; then copy_payload "$1"; else head -c "$1" | "$_cat"; fi
}

# Ends a shell that is out of step. Its stdout stays open, or containerd would end the exec and could lose the reply.
discard_input() {
  "$_cat" >/dev/null
  exit
}

# Makes the env's private folder again if a command has deleted it. Another user's folder in its place is refused.
ensure_temp() {
  # shellcheck disable=SC2174 # Only the last folder is ours.
  [ -d "$_temp" ] || mkdir -p -m 700 "$_temp" || return
  # shellcheck disable=SC3067 # Every shell that we run on has -O.
  if [ ! -O "$_temp" ] || [ -L "$_temp" ]; then fail permission_denied; fi
}

# Fails with one of the contract's codes.
fail() {
  echo "execenv: $1" >&2
  return 1
}
