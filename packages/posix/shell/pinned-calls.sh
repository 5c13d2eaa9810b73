# shellcheck shell=sh
# The file calls again, for paths that may pass through no link. Each takes the arguments of its namesake.

pinned_read_file() { on_held read_file "$@"; }
pinned_stream_file() { on_held stream_file "$@"; }
pinned_announce_size() { on_held announce_size "$@"; }
pinned_describe() { on_entry describe "$@"; }
pinned_read_link() { on_entry read_link "$@"; }

pinned_open_bound() {
  hold_file "$1" && field "$1" && describe -L "$_bound" 3<&3
}

pinned_create_link() {
  pin_parent "$2" && create_link "$1" "$_entry"
  unpin
}

pinned_create_folder() {
  if [ "$2" ]; then
    pin_parent "$1" create && make_unless_present "$_entry" && refuse_links "$1" && { [ -d "$_entry" ] || fail already_exists; }
    unpin
  else
    on_entry create_folder "$@"
  fi
}

# chmod follows links, so it needs the thing itself, which only opening or entering it can hold.
pinned_set_mode() {
  _pinned=$1
  refuse_links "$1" && if [ -d "$1" ] && [ -x "$1" ]; then
    pin_folder "$1" && chmod "0$2" .
  elif [ -r "$1" ] && { [ -f "$1" ] || [ -d "$1" ]; }; then
    hold "$1" && chmod "0$2" "$_bound"
  elif [ -e "$1" ]; then
    fail not_holdable
  else
    explain -L "$1"
  fi
  unpin
}

pinned_begin_write() {
  _pinned=$1
  { refuse_links "${1%/*}" && begin_write "$@" && hold_stage; } || abandon_write
}

# From here on, the stage's name is only renamed or removed.
hold_stage() {
  if [ "$_in_place" ]; then
    capture readlink -f "$_temp" && hold_file "$_printed/${_stage##*/}"
  else
    hold_file "${_pinned%/*}${_stage#.}"
  fi && _sink=$_bound
}

pinned_begin_append() {
  { find_pinned_target "$1" && create_unless_present "$_target" && hold_file "$1" && true >>"$_bound"; } || abandon_write || return
  _sink=$_bound
}

create_unless_present() {
  is_present "$1" || _said=$(create_file "$1" 2>&1) || is_present "$1" || { say "$_said" >&2 && false; }
}

abandon_write() {
  discard_stage
  return 1
}

find_pinned_target() {
  pin_parent "$1" create || return
  _target=$_entry
  _replacing=
  is_present "$_target" || return 0
  _replacing=yes
  refuse_links "$1" && require_regular "$_target" || return
  [ -w "$_target" ] || { hold_file "$1" && true >>"$_bound"; }
}

# One folder is held and the other pinned. Between two file systems mv would copy, and by name.
pinned_rename_path() {
  name_bound
  pin_parent "$1" && command exec 3<. && _mount=$(print_mount) && pin_parent "$2" &&
    if [ "$_mount" = "$(print_mount)" ]; then rename_path "$_bound/${1##*/}" "$_entry"; else fail cross_device; fi
  unpin
}

print_mount() {
  { grep mnt_id /proc/self/fdinfo/0 <.; } 2>/dev/null
  stat -c %d .
}
