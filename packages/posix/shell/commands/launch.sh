# Starts a command in a new process group, and waits for it.

set_descriptor_paths() {
  if [ "$_has_proc" ]; then _descriptors=/proc/self/fd; else _descriptors=/dev/fd; fi
  # A bash that reads its script from stdin crashes on a redirection such as 9<&0, so stdin is opened by its path.
  _stdin=$_descriptors/0
}

# The function ON_START is called with the command's identity in $_identity. launch ON_START PROGRAM ARGUMENT...
launch() {
  _on_start=$1
  shift
  if [ "${_long_text-}" ]; then
    print_text "$_long_text" 5>&- 6>&- | run_in_new_group "$@" 3<"$_stdin"
  else
    run_in_new_group "$@"
  fi
}

# Without "set -m", a child that is started with & would ignore INT and QUIT, and could not undo that.
run_in_new_group() {
  if [ "$_setsid" ]; then
    (identify self && "$_on_start" && exec_command "$@")
  else
    set -m
    exec_command "$@" &
    set +m
    identify "$!"
    "$_on_start"
    wait "$!"
  fi
}
