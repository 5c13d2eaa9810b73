# A command shell runs the user's commands, one at a time.

. ../protocol/base.sh
. ../target/dialect.sh
. ../target/environment.sh
. ../protocol/requests.sh
. ../processes/table.sh
. ../processes/kill.sh
. ../commands/exec.sh
. ../commands/launch.sh
. ../commands/relays.sh
. ../commands/prestart.sh
. ../commands/channel-watcher.sh
. ../commands/stdin.sh

prepare_command_shell() {
  # Trap these, since commands would inherit ignored signals. bash sends itself INT when a child has died of INT.
  trap : PIPE INT HUP
  mark_shell "$_shell_limit$_fallback_limit"
  set_descriptor_paths
  start_watcher
  exec 4>&2
  # The client has set $_launcher to the text of launcher.sh. Append the call that starts it.
  # shellcheck disable=SC2089 # The launcher evaluates the quotes.
  _launcher="${_launcher-}${_newline}set_nonce '${_record_prefix%"$_nonce"}' $_nonce; await_request"
  open_pipes
}

# A line that does not start with the nonce is a leftover of a payload or a keep-alive, and is never run.
serve_commands() {
  while next_request; do
    if [ "$_prefix" = "$_nonce" ]; then eval "$_request"; fi
  done
}

# Runs a command whose stdin is /dev/null. run_command PROGRAM ARGUMENT...
run_command() {
  require_pipes || return
  run_with_relays "$@" 9</dev/null 2>/dev/null
}

# A long request comes as a payload, because "read" takes one byte at a time. It is in braces, so if it is cut short it
# is a syntax error and nothing runs. run_payload SIZE
run_payload() {
  eval "$(read_payload "$1")"
}

require_pipes() {
  [ "$_has_pipes" ] || open_pipes || {
    send_record stderr_done >&2
    send_record no_pipes
    discard_input
  }
}
