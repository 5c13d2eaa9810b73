# shellcheck shell=sh
# The host's part of a terminal's script, which lies in a folder of its own beside the launcher's request and long text.

# The request holds the command's variables, so it has a name no longer than it must.
prepare_terminal() {
  exec 6<"${0%/*}/text" 7<"${0%/*}/request"
  rm -rf "${0%/*}"
}

# launch CWD LAUNCHER...
launch() (
  enter_terminal "$1" "$2"
  shift
  unset PATH
  exec "$@" 3<&0 4>&1 <&7 7<&- >/dev/null
)
