# shellcheck shell=sh
# Calls that read a file's content. The client does all sums, since mksh counts in 32 bits.

# A path may change between two tests, so no verdict rests on the failure of an earlier one.
require_regular() {
  if [ -f "$1" ]; then
    return
  elif [ -d "$1" ]; then
    fail is_directory
  elif [ -p "$1" ] || [ -S "$1" ] || [ -c "$1" ] || [ -b "$1" ]; then
    fail not_regular_file
  elif [ ! -f "$1" ]; then
    explain -L "$1"
  fi
}

# Tells the client how much is coming, unless that is too much. announce_size PATH LIMIT
announce_size() {
  if [ "$_bsd_stat" ]; then _size=$(stat -L -f %z "$1"); else _size=$(stat -L -c %s "$1"); fi || return
  # mksh cannot compare numbers of ten digits.
  if [ ${#_size} -lt 10 ] && [ "$_size" -le "$2" ]; then record size "$_size"; else fail too_large; fi
}

# refuse_above PATH SIZE
refuse_above() {
  [ -z "$(find -L "$1" -size "+$2c")" ] || fail too_large
}

# Copies a part of stdin. copy_range START START_PLUS_ONE [LENGTH]
copy_range() {
  if [ "$1" = 0 ] && [ $# = 2 ]; then
    "$_cat"
  elif [ "$_gnu_dd" ]; then
    dd bs=131072 skip="$1" ${3:+count="$3"} iflag=fullblock,count_bytes,skip_bytes status=none
  elif [ "$1" = 0 ]; then
    head -c "$3"
  elif [ $# = 2 ]; then
    tail -c "+$2"
  else
    tail -c "+$2" | head -c "$3"
  fi
}

# read_file PATH RANGE...
read_file() {
  require_regular "$1" || return
  _path=$1
  shift
  { copy_range "$@"; } <"$_path"
}

# The same, but it says when the file is open, as the call returns then.
stream_file() {
  require_regular "$1" || return
  _path=$1
  shift
  { record open && copy_range "$@"; } <"$_path"
}

# Holds a file on descriptor 3, and prints its real path and then its entry. $_bound names the open file itself.
open_bound() {
  for _try in 1 2 3 4 5; do
    require_regular "$1" || return
    command exec 3<"$1" || return
    if locate_bound "$1" 3<&3; then
      field "$_printed"
      describe -L "$_bound" 3<&3
      return
    fi
  done
  fail path_changed
}

# mksh hands a descriptor on to a program only if that very command redirects it, hence each 3<&3.
locate_bound() {
  if [ "$_proc" ]; then
    name_bound
    # shellcheck disable=SC3013 # Every shell that we run on has -ef.
    capture readlink "$_bound" && [ -f "$_bound" ] && [ "$_printed" -ef "$_bound" ]
  else
    _bound=/dev/fd/3
    capture readlink -f "$1" && [ -f "$_bound" ] && [ "$(print_inode "$_printed")" = "$(print_inode -L "$_bound")" ]
  fi
} 2>/dev/null

# A shell that gained capabilities as it started is hidden from its tools, but mksh's tools lack the descriptor.
name_bound() {
  if [ "${KSH_VERSION-}" ]; then _bound=/proc/$$/fd/3; else _bound=/proc/self/fd/3; fi
}

print_inode() {
  if [ "$_bsd_stat" ]; then stat -f %i "$@"; else stat -c %i "$@"; fi
}

read_bound() {
  if [ "$_bsd_stat" ]; then
    # There, /dev/fd shares its position with the descriptor, and only tail seeks back.
    tail -c "$(stat -f %z <&3)" <&3 | copy_range "$@"
  else
    { copy_range "$@"; } <"$_bound"
  fi
}

close_bound() {
  exec 3<&-
}
