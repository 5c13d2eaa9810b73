# How a shell prints records, text and errors. docs/engine-internals.md describes the protocol.
#
# Every variable of the engine starts with "_". The build unsets them all at the top of each program, so that a variable
# which the target exports under the same name does not carry our value into a command.

_newline='
'

# The prefix of records is joined here, so that it never appears whole in an echoed script or in the process list.
# set_nonce FIRST_BYTE NONCE
set_nonce() {
  _record_prefix=$1$2
  _nonce=$2
}

# Sends a control message to the client. It is one short write, so a pipe never mixes it with other output.
send_record() {
  echo "$_record_prefix$*"
}

# mksh has no built-in printf, and the arguments of an external one would show in the process list.
print_text() {
  case ${KSH_VERSION-} in *KSH*) print -rn -- "$1" ;; *) printf %s "$1" ;; esac
}

# Prints an error code for the client, and returns 1.
fail() {
  echo "execenv: $1" >&2
  return 1
}
