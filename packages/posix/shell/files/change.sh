# Requests that create and remove entries and set modes. Tools disagree on edge cases, so those are checked here first.

# Runs a command with umask 077, so that only this user can access what it creates.
privately() {
  : "${_umask:=$(umask)}"
  umask 077
  "$@"
  _status=$?
  umask "$_umask"
  return $_status
}

# Creates an empty file, and fails if the path already exists.
create_file() {
  if is_present "$1"; then fail already_exists || return; fi
  set -C
  true >"$1"
  _status=$?
  set +C
  return $_status
}

# mkdir -p says "File exists" for a file or a dangling link anywhere on the path, so ask stat for the exact error.
make_folders() {
  _error=$(mkdir -p "$1" 2>&1) && [ -d "$1/." ] && return
  case $_error in
    "" | *"File exists") stat_error -L "$1/." ;;
    *) print_text "$_error" >&2 && false ;;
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
    # Test again after a failure: a path such as new/../file only resolves once its parents have been created.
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

# create_link LINK_TARGET PATH
create_link() {
  trim_slashes "$2"
  if is_present "$_trimmed"; then
    fail already_exists
  elif [ "$_trimmed" != "$2" ]; then
    stat_error "$2"
  else
    ln -sn ${_nofollow:+-T} -- "$1" "$2"
  fi
}

# Without the extra leading zero, GNU's chmod keeps a folder's setuid and setgid bits. set_mode PATH OCTAL_MODE
set_mode() {
  if [ -e "$1" ]; then chmod "0$2" "$1"; else stat_error -L "$1"; fi
}

# Checks that the entry exists, and sets $_trimmed. Given "link/", tools would follow the link, but the kernel refuses.
require_entry() {
  trim_slashes "$1"
  is_present "$_trimmed" || stat_error "$_trimmed" || return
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
