# shellcheck shell=sh disable=SC2089,SC2090 # The launcher evaluates these quotes.
# Starting the relays and a session takes longer than a round trip, so that is done before a command is asked for.

# The client has set $_launcher to the program of launcher.sh.
prepare_launcher() {
  _launcher="${_launcher-}${_newline}set_marker '${_marker%"$_nonce"}' $_nonce; serve"
}

# Lets one launcher after another take a request, until one is handed back.
next_request() {
  if [ -z "$_setsid" ]; then
    read -r _prefix _request
    return
  fi
  while [ "$_pipes" ] || open_pipes; do
    stand_by 2>/dev/null
    # No answer means the end of the channel, or a kill that may have taken half a request with it.
    [ "$_request" ] || return 1
    _prefix=$_nonce
    [ "$_request" = ran ] || return 0
  done
  read -r _prefix _request
}

# In the foreground, since & would leave INT and QUIT ignored for good.
stand_by() {
  start_relays
  _request=$(
    export _launcher
    # shellcheck disable=SC2016 # The launcher expands it.
    exec "$_setsid" "$_sh" -c 'eval "$_launcher"' execenv "$_locale" "$_out_relay" "$_err_relay" 5>&5 6>&6
  )
  _status=$?
  if [ "$_request" = ran ]; then finish_command "$_status"; else end_relays; fi
}
