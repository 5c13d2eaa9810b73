# The basis of withoutSymlinks(). A shell has no O_NOFOLLOW. So it enters a folder, or opens a file as descriptor 3, asks
# /proc for the real path of what it got, and from then on uses only "." or that descriptor. Paths are absolute and normalized.

_nofollow= # the path of the current request, if that request must not follow links

# Fails if any component of the path is a link. This only gives the right error: a link could still appear afterwards.
refuse_links() {
  _part=$1
  while [ "$_part" ]; do
    [ ! -L "$_part" ] || fail path_changed || return
    _part=${_part%/*}
  done
}

# Checks the result in /proc, because bash and mksh compute $PWD before they change the folder.
enter_folder() {
  refuse_links "$1" || return
  cd -P "$1" 2>/dev/null || stat_error -L "$1/." || return
  { capture readlink /proc/self/cwd && [ "$_output" = "$1" ]; } || fail path_changed
}

# Enters the path's folder, and sets $_entry to "./NAME". With CREATE, it creates missing folders. enter_parent PATH [CREATE]
enter_parent() {
  _nofollow=$1
  _entry=./${1##*/}
  _folder=${1%/*}
  _missing=
  while [ "${2-}" ] && [ "$_folder" ] && ! is_present "$_folder"; do
    _missing=/${_folder##*/}$_missing
    _folder=${_folder%/*}
  done
  enter_folder "${_folder:-/}" || return
  while [ "$_missing" ]; do
    _name=${_missing#/}
    _name=${_name%%/*}
    _missing=${_missing#"/$_name"}
    _folder=$_folder/$_name
    mkdir_if_absent "./$_name" && enter_folder "$_folder" || return
  done
}

mkdir_if_absent() {
  _error=$(mkdir "$1" 2>&1) || is_present "$1" || { print_text "$_error" >&2 && false; }
}

# Opens a regular file as descriptor 3 without following links. Tools can then reach that same file at $_fd_path.
open_regular() {
  refuse_links "$1" && require_regular "$1" && open_verified "$1"
}

open_verified() {
  set_fd_path
  command exec 3<"$1" || return
  is_open_file "$1" 3<&3 || fail path_changed
}

# Whether the file on descriptor 3 has this real path. If a writer has replaced the file since, /proc adds " (deleted)".
is_open_file() {
  capture readlink "$_fd_path" || return
  [ "$_output" = "$1" ] || { [ "$_output" = "$1 (deleted)" ] && [ "$(stat -L -c %h "$_fd_path")" = 0 ]; }
}

# Leaves the folder and closes the file. Returns the status of the command before it.
end_nofollow() {
  set -- $?
  if [ "$_nofollow" ]; then cd / || :; fi
  _nofollow=
  close_bound
  return "$1"
}

# Opens the file, and calls the function with $_fd_path in place of the path. with_open_file FUNCTION PATH ARGUMENT...
with_open_file() {
  _call=$1
  open_regular "$2" && shift 2 && "$_call" "$_fd_path" "$@"
  end_nofollow
}

# Enters the path's folder, and calls the function with "./NAME" in place of the path. in_parent FUNCTION PATH ARGUMENT...
in_parent() {
  _call=$1
  enter_parent "$2" && shift 2 && "$_call" "$_entry" "$@"
  end_nofollow
}
