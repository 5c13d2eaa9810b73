# shellcheck shell=sh
# A shell cannot open without following links. So it opens, asks /proc what it got, and acts only on that: a folder is
# pinned by entering it, and a file held on descriptor 3. Paths are absolute and plain.

_pinned= # the path of the call under way, if it may pass through no link

# This gives a link that stays put its proper error. It proves nothing about a later moment.
refuse_links() {
  _way=$1
  while [ "$_way" ]; do
    [ ! -L "$_way" ] || fail path_changed || return
    _way=${_way%/*}
  done
}

# bash and mksh work out $PWD before they enter a folder, so only the kernel's word counts.
pin_folder() {
  refuse_links "$1" || return
  cd -P "$1" 2>/dev/null || explain -L "$1/." || return
  { capture readlink /proc/self/cwd && [ "$_printed" = "$1" ]; } || fail path_changed
}

# Sets $_entry to the path's name in its pinned folder. pin_parent PATH [CREATE]
pin_parent() {
  _pinned=$1
  _entry=./${1##*/}
  _folder=${1%/*}
  _missing=
  while [ "${2-}" ] && [ "$_folder" ] && ! is_present "$_folder"; do
    _missing=/${_folder##*/}$_missing
    _folder=${_folder%/*}
  done
  pin_folder "${_folder:-/}" || return
  while [ "$_missing" ]; do
    _name=${_missing#/}
    _name=${_name%%/*}
    _missing=${_missing#"/$_name"}
    _folder=$_folder/$_name
    make_unless_present "./$_name" && pin_folder "$_folder" || return
  done
}

make_unless_present() {
  _said=$(mkdir "$1" 2>&1) || is_present "$1" || { say "$_said" >&2 && false; }
}

# Sets $_bound to a name of the regular file itself.
hold_file() {
  refuse_links "$1" && require_regular "$1" && hold "$1"
}

hold() {
  name_bound
  command exec 3<"$1" || return
  is_held "$1" 3<&3 || fail path_changed
}

# Another writer may have replaced the file since it was opened.
is_held() {
  capture readlink "$_bound" || return
  [ "$_printed" = "$1" ] || { [ "$_printed" = "$1 (deleted)" ] && [ "$(stat -L -c %h "$_bound")" = 0 ]; }
}

# Ends a call, and keeps its status.
unpin() {
  set -- $?
  if [ "$_pinned" ]; then cd / || :; fi
  _pinned=
  close_bound
  return "$1"
}

# Gives a call the held file for its path. on_held CALL PATH ARGUMENT...
on_held() {
  _call=$1
  hold_file "$2" && shift 2 && "$_call" "$_bound" "$@"
  unpin
}

# Gives a call the name in the pinned folder for its path. on_entry CALL PATH ARGUMENT...
on_entry() {
  _call=$1
  pin_parent "$2" && shift 2 && "$_call" "$_entry" "$@"
  unpin
}
