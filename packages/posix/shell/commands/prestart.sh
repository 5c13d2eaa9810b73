# shellcheck disable=SC2090 # The launcher evaluates the quotes in $_launcher.
# Starting the relays and a new POSIX session takes longer than a round trip. So an idle command shell starts them in
# advance, with a launcher (programs/launcher.sh) that reads the next request and execs the command.

# Waits for a request that this shell must run itself; until then, launchers run the commands, if there are setsid and
# pipes. Sets $_prefix to the line's first word (the nonce) and $_request to the rest. Fails if the input ends.
next_request() {
  while [ "$_setsid" ] && { [ "$_has_pipes" ] || open_pipes; }; do
    run_launcher 2>/dev/null
    # No output means that the channel has ended, or that the launcher was killed and may have read half a request.
    [ "$_request" ] || return 1
    _prefix=$_nonce
    [ "$_request" = ran ] || return 0
  done
  read -r _prefix _request
}

# The launcher runs in the foreground, because with & the command would ignore INT and QUIT.
run_launcher() {
  start_relays
  _request=$(
    export _launcher
    # shellcheck disable=SC2016 # The launcher expands it.
    exec "$_setsid" "$_sh" -c 'eval "$_launcher"' execenv "$_locale" "$_out_relay" "$_err_relay" 5>&5 6>&6
  )
  _status=$?
  if [ "$_request" = ran ]; then finish_command "$_status"; else wait_for_relays; fi
}
