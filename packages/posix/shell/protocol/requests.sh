# What file shells and command shells share: starting up, reading payloads and ending replies.

# start_shell FIRST_BYTE NONCE SHELL_ID
start_shell() {
  set_nonce "$1" "$2"
  _shell_id=$3
  set_up_environment
  if [ -t 0 ] || [ -t 1 ]; then send_record terminal; fi
  identify "$$"
  # The client discards whatever rc files printed before these records.
  send_record begin "$_identity" >&2
  send_record begin "$_identity"
}

# The client compares the PID namespaces of two shells, to check that both run in the same sandbox.
print_namespace() {
  [ -z "$_has_proc" ] || readlink /proc/self/ns/pid 2>/dev/null
}

# Marks the end of the reply on both streams. end_reply STATUS
end_reply() {
  send_record stderr_done >&2
  send_record "done" "$1"
}

# Prints the text followed by a NUL.
print_field() {
  case ${KSH_VERSION-} in *KSH*) print -rn -- "$1" && print -n '\0000' ;; *) printf '%s\0' "$1" ;; esac
}

# Copies $1 bytes from stdin to stdout. It also succeeds if stdin ends early.
copy_bytes() {
  # BusyBox's head reads more than it copies, so without GNU's dd the client sends nothing right behind a payload.
  if [ "$_gnu_dd" ]; then dd bs=131072 count="$1" iflag=fullblock,count_bytes status=none; else head -c "$1"; fi
}

# Like copy_bytes, but a failed write prints the system's error message. BusyBox's head calls a full disk an "I/O error".
read_payload() {
  if [ "$_gnu_dd" ]; then copy_bytes "$1"; else head -c "$1" | "$_cat"; fi
}

# For a shell that cannot tell where the next request starts: discards all input, and exits when the client closes it.
# Exiting earlier would close stdout, at which containerd ends the exec and can lose the last reply.
discard_input() {
  "$_cat" >/dev/null
  exit
}
