# The file requests of withoutSymlinks(). nofollow_NAME takes the same arguments as NAME, and follows no link.

nofollow_read_file() { with_open_file read_file "$@"; }
nofollow_stream_file() { with_open_file stream_file "$@"; }
nofollow_send_size() { with_open_file send_size "$@"; }
nofollow_describe() { in_parent describe "$@"; }
nofollow_read_link() { in_parent read_link "$@"; }

nofollow_open_bound() {
  open_regular "$1" && print_field "$1" && describe -L "$_fd_path" 3<&3
}

nofollow_create_link() {
  enter_parent "$2" && create_link "$1" "$_entry"
  end_nofollow
}

nofollow_create_folder() {
  if [ "$2" ]; then
    enter_parent "$1" create && mkdir_if_absent "$_entry" && refuse_links "$1" && { [ -d "$_entry" ] || fail already_exists; }
    end_nofollow
  else
    in_parent create_folder "$@"
  fi
}

# chmod follows a link in the last component too, so the entry itself must be entered or opened first.
nofollow_set_mode() {
  _nofollow=$1
  refuse_links "$1" && if [ -d "$1" ] && [ -x "$1" ]; then
    enter_folder "$1" && chmod "0$2" .
  elif [ -r "$1" ] && { [ -f "$1" ] || [ -d "$1" ]; }; then
    open_verified "$1" && chmod "0$2" "$_fd_path"
  elif [ -e "$1" ]; then
    fail cannot_open
  else
    stat_error -L "$1"
  fi
  end_nofollow
}

nofollow_begin_write() {
  _nofollow=$1
  { refuse_links "${1%/*}" && begin_write "$@" && open_stage; } || abandon_write
}

# From here on, the staging file is written through its descriptor. Its path is only used to rename or remove it.
open_stage() {
  if [ "$_in_place" ]; then
    capture readlink -f "$_temp" && open_regular "$_output/${_stage##*/}"
  else
    open_regular "${_nofollow%/*}${_stage#.}"
  fi && _write_to=$_fd_path
}

nofollow_begin_append() {
  { nofollow_find_dest "$1" && create_if_absent "$_dest" && open_regular "$1" && true >>"$_fd_path"; } || abandon_write || return
  _write_to=$_fd_path
}

create_if_absent() {
  is_present "$1" || _error=$(create_file "$1" 2>&1) || is_present "$1" || { print_text "$_error" >&2 && false; }
}

abandon_write() {
  discard_stage
  return 1
}

nofollow_find_dest() {
  enter_parent "$1" create || return
  _dest=$_entry
  _replacing=
  is_present "$_dest" || return 0
  _replacing=yes
  refuse_links "$1" && require_regular "$_dest" || return
  [ -w "$_dest" ] || { open_regular "$1" && true >>"$_fd_path"; }
}

# Opens the source's folder as descriptor 3, and enters the destination's. It refuses to cross file systems, because mv
# would then copy by path, and could follow a link.
nofollow_rename_path() {
  set_fd_path
  enter_parent "$1" && command exec 3<. && _mount=$(print_mount) && enter_parent "$2" &&
    if [ "$_mount" = "$(print_mount)" ]; then rename_path "$_fd_path/${1##*/}" "$_entry"; else fail cross_device; fi
  end_nofollow
}

# Prints the mount id and the device of the current folder.
print_mount() {
  { grep mnt_id /proc/self/fdinfo/0 <.; } 2>/dev/null
  stat -c %d .
}
