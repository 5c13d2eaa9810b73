# shellcheck shell=sh
# The shell that leads a terminal's session and waits for its command. Transports differ in whether they give the exit
# status, the last output, or an end while a child holds the terminal, so this shell marks the start and the end itself.
#
# The adapter defines start_command. It runs a subshell, which calls enter_terminal and then becomes the command.

# lead_terminal MARKER COLS ROWS [KEEP_ALIVE_SECONDS]
lead_terminal() {
  _terminal_marker=$1
  exec 2>/dev/null
  if ! [ -t 0 ] || ! tell READY "$$"; then
    echo "${_terminal_marker}NO_TERMINAL ."
    exit
  fi
  read -r _terminal_go || exit
  # The client has asked for this size, but not every transport says when it has taken effect.
  stty cols "$2" rows "$3" iutf8
  if [ "${4-}" ]; then (keep_alive "$4" </dev/null >/dev/null &); fi
  # The command shares our group. Unlike an ignored signal, a handled one is not inherited. HUP must end us.
  trap : INT QUIT TERM USR1 USR2 ALRM PIPE
  start_command
  report_exit $?
}

# For proxies that close an idle connection. The client cannot send a byte that the command would not read.
keep_alive() {
  trap '' INT QUIT TTOU
  while sleep "$1" && tell ALIVE; do :; done
}

# enter_terminal CWD SH
enter_terminal() {
  cd -P "$1" || {
    tell NO_CWD
    exit
  }
  # shellcheck disable=SC2016 # The other shell expands it.
  tell STARTED "$(exec "$2" -c 'echo "$PPID"')"
}

# Until the client hangs up: a Ctrl-C discards output that waits, and Docker does so 2 s after we have gone.
report_exit() {
  trap '' INT QUIT TTOU
  trap - TERM
  while tell EXIT "$1" && sleep 1; do :; done
}

# In capitals, which no mode of a terminal changes. Opened anew, since the command may have made its own non-blocking.
tell() {
  echo "$_terminal_marker$* ." >/dev/tty
}
