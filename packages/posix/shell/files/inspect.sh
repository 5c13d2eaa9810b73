# Requests that read metadata. Every path starts with / or ./, so no tool mistakes a path for an option.

# Unlike -e, this is also true for a dangling link.
is_present() {
  [ -e "$1" ] || [ -L "$1" ]
}

is_real_folder() {
  [ -d "$1" ] && [ ! -L "$1" ]
}

# Call this after a test such as -e has failed: stat prints the reason, which the test does not. If stat succeeds, the
# path has changed in between. stat_error [-L] PATH
stat_error() {
  stat "$@" >/dev/null && fail path_changed
}

# Fails, with stat's message, if the path cannot be examined for any reason other than "No such file or directory".
require_reachable() {
  _error=$(stat -L "$1" 2>&1) && return
  case $_error in *": No such file or directory") return 0 ;; esac
  print_text "$_error" >&2
  return 1
}

# Prints directory entries as "TYPE MODE SIZE MTIME NAME\0", or as "HEXMODE SIZE MTIME NAME//\n". No name contains "//".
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

# Prints one path's entry in the format of print_entries, with an empty name. describe [-L] PATH
describe() {
  if [ "$_gnu_find" ]; then
    print_entries "$@" -maxdepth 0
  elif [ "$_bsd_stat" ]; then
    stat -f '%Xp %z %m //' "$@"
  else
    stat -c '%f %s %Y //' "$@"
  fi
}

# Exits with 3 if the folder was opened but some entries below it could not be read. list_folder PATH FIND_ARGUMENT...
list_folder() (
  cd -P "$1" 2>/dev/null || {
    # A folder with read but no execute permission cannot be entered, but listing it succeeds if it is empty.
    _names=$(ls -Ai "$1/" 2>/dev/null) && [ -d "$1" ] && [ -z "$_names" ] && exit 0
    stat_error -L "$1/." || exit 1
  }
  shift
  list_cwd "$@"
)

list_cwd() {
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
    stat_error "$1"
  fi
}

# Test for existence first, because readlink -f succeeds if only the last component is missing.
resolve_path() {
  if [ -e "$1" ]; then readlink -f "$1"; else stat_error -L "$1"; fi
}

# Sets $_output to a command's output without its last newline. A plain $(…) would also strip newlines that end a name.
capture() {
  _output=$("$@" && echo .) || return
  _output=${_output%"$_newline."}
}

# Sets $_trimmed to a path without its trailing slashes.
trim_slashes() {
  _trimmed=$1
  while case $_trimmed in ?*/) true ;; *) false ;; esac; do _trimmed=${_trimmed%/}; done
}

# Sets $_hop to the path that a link points to. A relative path is joined to the link's folder, and ".." is left as it is.
follow_link() {
  capture readlink "$1" || return
  case $_output in
    /*) _hop=$_output ;;
    *)
      trim_slashes "${1%/*}/"
      _hop=${_trimmed%/}/$_output
      ;;
  esac
}

# Follows a chain of links as walkSymlinkChain in @execenv/core does. Prints each link's target, and then "complete",
# "cycle" or "limit". If the last path cannot be examined, it fails with the reason. "$@" collects the visited paths.
follow_chain() {
  _hop=$1
  while trim_slashes "$_hop" && [ -L "$_trimmed" ]; do
    follow_link "$_trimmed" || return
    for _seen; do
      if [ "$_seen" = "$_hop" ]; then
        print_field cycle
        return
      fi
    done
    if [ $# -gt 64 ]; then
      print_field limit
      return
    fi
    print_field "$_hop"
    set -- "$@" "$_hop"
  done
  [ -e "$_trimmed" ] || stat "$_trimmed" >/dev/null || return
  print_field complete
}
