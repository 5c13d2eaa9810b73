# shellcheck shell=sh
# Calls that change names and modes. Tools differ in what they make of odd cases, so those are decided here.

# Runs a command under a umask that lets no one else in.
privately() {
  : "${_umask:=$(umask)}"
  umask 077
  "$@"
  _status=$?
  umask "$_umask"
  return $_status
}

# Creates an empty file, and fails if anything is there.
create_file() {
  if is_present "$1"; then fail already_exists || return; fi
  set -C
  true >"$1"
  _status=$?
  set +C
  return $_status
}

# mkdir -p says "File exists" of whatever is in the way, at any depth.
make_folders() {
  _said=$(mkdir -p "$1" 2>&1) && [ -d "$1/." ] && return
  case $_said in
    "" | *"File exists") explain -L "$1/." ;;
    *) say "$_said" >&2 && false ;;
  esac
}

# create_folder PATH RECURSIVE
create_folder() {
  trim_slashes "$1"
  if [ "$2" ] && [ -d "$1" ]; then
    return
  elif is_present "$_trimmed"; then
    fail already_exists
  elif [ "$2" ]; then
    # A path such as new/../file names something only once its parents are made.
    make_folders "$1" || { is_present "$_trimmed" && fail already_exists; }
  else
    mkdir "$1"
  fi
}

# create_temp NAME KIND
create_temp() {
  ensure_temp || return
  if [ "$2" = file ]; then privately create_file "$_temp/$1"; else privately mkdir "$_temp/$1"; fi
}

# create_link TARGET PATH
create_link() {
  trim_slashes "$2"
  if is_present "$_trimmed"; then
    fail already_exists
  elif [ "$_trimmed" != "$2" ]; then
    explain "$2"
  else
    ln -sn ${_pinned:+-T} -- "$1" "$2"
  fi
}

# The leading zero keeps GNU chmod from sparing a folder's set-id bits.
set_mode() {
  if [ -e "$1" ]; then chmod "0$2" "$1"; else explain -L "$1"; fi
}

# Sets $_trimmed. With a trailing slash, tools would follow a link where the kernel does not.
require_entry() {
  trim_slashes "$1"
  is_present "$_trimmed" || explain "$_trimmed" || return
  [ "$_trimmed" = "$1" ] || is_real_folder "$_trimmed" || fail not_directory
}

# remove_path PATH RECURSIVE
remove_path() {
  require_entry "$1" || return
  if ! is_real_folder "$_trimmed"; then
    rm -f "$_trimmed"
  elif [ "$2" ]; then
    rm -rf "$_trimmed"
  else
    rmdir "$_trimmed"
  fi
}
