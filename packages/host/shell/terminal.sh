# shellcheck shell=sh
# The host's part of a terminal's script. The script is a file in a temporary folder, next to the files "request" (the
# launcher's input) and "text" (shell text that is too long for an argument).

# Opens both files and deletes the folder at once, because the request contains the command's environment variables.
prepare_terminal() {
  exec 6<"${0%/*}/text" 7<"${0%/*}/request"
  rm -rf "${0%/*}"
}

# launch CWD SHELL [SHELL_ARGUMENT...]: starts a launcher on the terminal, with the request as its script.
launch() (
  enter_terminal "$1" "$2"
  shift
  unset PATH
  exec "$@" 3<&0 4>&1 <&7 7<&- >/dev/null
)
