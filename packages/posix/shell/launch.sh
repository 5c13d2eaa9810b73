# shellcheck shell=sh
# Starts a command in a group of its own. The request has set $_text if no argument can hold it.

name_descriptors() {
  if [ "$_proc" ]; then _descriptors=/proc/self/fd; else _descriptors=/dev/fd; fi
  # A bash that reads its script from stdin crashes on a redirection such as 9<&0, so stdin is opened by name.
  _stdin=$_descriptors/0
}

launch() {
  if [ "${_text-}" ]; then
    say "$_text" 5>&- 6>&- | start_group "$@" 3<"$_stdin"
  else
    start_group "$@"
  fi
}

# A plain & would leave INT and QUIT ignored for good.
start_group() {
  if [ "$_setsid" ]; then
    (identify self && record started "$_identity" "$_out_relay" "$_err_relay" >&5 && become "$@")
  else
    set -m
    become "$@" &
    set +m
    identify "$!"
    record started "$_identity" "$_out_relay" "$_err_relay" >&5
    wait "$!"
  fi
}
