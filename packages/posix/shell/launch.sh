# shellcheck shell=sh
# Starts a command in a group of its own. The request has set $_text if no argument can hold it.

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
    (read -r _pid _rest </proc/self/stat && record started "$_pid" "$_out_relay" "$_err_relay" >&5 && become "$@")
  else
    set -m
    become "$@" &
    set +m
    record started "$!" "$_out_relay" "$_err_relay" >&5
    wait "$!"
  fi
}
