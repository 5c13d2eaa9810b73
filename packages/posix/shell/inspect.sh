# shellcheck shell=sh
# Calls that look at paths. Every path starts with / or ./, so no tool takes one for an option.

is_present() {
  [ -e "$1" ] || [ -L "$1" ]
}

is_real_folder() {
  [ -d "$1" ] && [ ! -L "$1" ]
}

# Fails in the system's words, which the shell's own tests do not give. explain [-L] PATH
explain() {
  stat "$@" >/dev/null && fail path_changed
}

# Whether the system says of a path that nothing is there. For any other reason, it fails with that.
require_absent() {
  _said=$(stat -L "$1" 2>&1) && return
  case $_said in *": No such file or directory") return 0 ;; esac
  say "$_said" >&2
  return 1
}

# Prints entries as "TYPE MODE SIZE MTIME NAME\0", or as "HEXMODE SIZE MTIME NAME//\n", which no name can end in.
# print_entries FIND_ARGUMENT...
print_entries() {
  if [ "$_gnu_find" ]; then
    find "$@" -printf '%y %m %s %T@ %P\0'
  elif [ "$_bsd_stat" ]; then
    find "$@" -exec stat -f '%Xp %z %m %N//' {} +
  else
    find "$@" -exec stat -c '%f %s %Y %n//' {} +
  fi
}

# The same for one path, without its name. describe [-L] PATH
describe() {
  if [ "$_gnu_find" ]; then
    print_entries "$@" -maxdepth 0
  elif [ "$_bsd_stat" ]; then
    stat -f '%Xp %z %m //' "$@"
  else
    stat -c '%f %s %Y //' "$@"
  fi
}

# Exits with 3 if the folder was opened but not all below it was read. list_folder PATH FIND_ARGUMENT...
list_folder() (
  cd -P "$1" 2>/dev/null || {
    # A folder that cannot be entered can still be seen to be empty.
    _names=$(ls -Ai "$1/" 2>/dev/null) && [ -d "$1" ] && [ -z "$_names" ] && exit 0
    explain -L "$1/." || exit 1
  }
  shift
  list_here "$@"
)

list_here() {
  true <. || return 1
  print_entries . -mindepth 1 "$@" || return 3
}

walk_folder() {
  if [ -L "$1" ]; then fail not_directory; else list_folder "$@"; fi
}

read_link() {
  if [ -L "$1" ]; then
    readlink "$1"
  elif [ -e "$1" ]; then
    fail not_link
  else
    explain "$1"
  fi
}

# readlink -f accepts a missing last component.
resolve_path() {
  if [ -e "$1" ]; then readlink -f "$1"; else explain -L "$1"; fi
}

# Sets $_printed to what a command prints, less one newline. Substitution alone would strip those of a name too.
capture() {
  _printed=$("$@" && echo .) || return
  _printed=${_printed%"$_newline."}
}

# Sets $_trimmed to a path without its trailing slashes.
trim_slashes() {
  _trimmed=$1
  while case $_trimmed in ?*/) true ;; *) false ;; esac; do _trimmed=${_trimmed%/}; done
}

# Sets $_hop to a link's target, anchored at the link's folder and not folded.
follow_link() {
  capture readlink "$1" || return
  case $_printed in
    /*) _hop=$_printed ;;
    *)
      trim_slashes "${1%/*}/"
      _hop=${_trimmed%/}/$_printed
      ;;
  esac
}

# The twin of walkSymlinkChain. Prints each hop and then the end, or fails with why the last path cannot be examined.
follow_chain() {
  _hop=$1
  while trim_slashes "$_hop" && [ -L "$_trimmed" ]; do
    follow_link "$_trimmed" || return
    for _seen; do
      if [ "$_seen" = "$_hop" ]; then
        field cycle
        return
      fi
    done
    if [ $# -gt 64 ]; then
      field limit
      return
    fi
    field "$_hop"
    set -- "$@" "$_hop"
  done
  [ -e "$_trimmed" ] || stat "$_trimmed" >/dev/null || return
  field complete
}
