# shellcheck shell=sh
# The POSIX session leader of a terminal: it starts the command and waits for it. Transports differ in whether they
# report the exit status, deliver the last output, or close while a child process still has the terminal open. So this
# shell prints its own control records at the start and the end.
#
# The adapter defines start_command. It runs a subshell, which calls enter_terminal and then execs the command.

# lead_terminal MARKER COLS ROWS [KEEP_ALIVE_SECONDS]
lead_terminal() {
  _terminal_marker=$1
  exec 2>/dev/null
  if ! [ -t 0 ] || ! print_record READY "$$"; then
    echo "${_terminal_marker}NO_TERMINAL ."
    exit
  fi
  read -r _terminal_go || exit
  # The client has asked for this size, but not every transport says when it has taken effect.
  stty cols "$2" rows "$3" iutf8
  if [ "${4-}" ]; then (keep_alive "$4" </dev/null >/dev/null &); fi
  # The command is in our process group, so we must survive its signals. They are trapped and not ignored, because the
  # command would inherit an ignored signal. HUP must still end this shell.
  trap : INT QUIT TERM USR1 USR2 ALRM PIPE
  start_command
  report_exit $?
}

# Keeps proxies from closing an idle connection. The client cannot do this: the command would read any byte it sent.
keep_alive() {
  trap '' INT QUIT TTOU
  while sleep "$1" && print_record ALIVE; do :; done
}

# enter_terminal CWD SH
enter_terminal() {
  cd -P "$1" || {
    print_record NO_CWD
    exit
  }
  # shellcheck disable=SC2016 # The other shell expands it.
  print_record STARTED "$(exec "$2" -c 'echo "$PPID"')"
}

# Repeats the EXIT record until the client hangs up. A Ctrl-C discards unread output, and so does Docker 2 s after this
# shell exits.
report_exit() {
  trap '' INT QUIT TTOU
  trap - TERM
  while print_record EXIT "$1" && sleep 1; do :; done
}

# Prints a control record. It is in upper case, which no terminal mode changes. /dev/tty is opened afresh, because the
# command may have made stdout non-blocking.
print_record() {
  echo "$_terminal_marker$* ." >/dev/tty
}
