# Requests that read a file's content. The client computes all offsets, because mksh's arithmetic has 32 bits.

# The path can change between two tests, so each error needs a test that succeeds, and is never inferred by elimination.
require_regular() {
  if [ -f "$1" ]; then
    return
  elif [ -d "$1" ]; then
    fail is_directory
  elif [ -p "$1" ] || [ -S "$1" ] || [ -c "$1" ] || [ -b "$1" ]; then
    fail not_regular_file
  elif [ ! -f "$1" ]; then
    stat_error -L "$1"
  fi
}

# Prints a file's size. It replaces the shell, so call it only inside $(…).
exec_stat_size() {
  if [ "$_bsd_stat" ]; then exec stat -L -f %z "$1"; else exec stat -L -c %s "$1"; fi
}

# Sends the file's size so that the client can allocate a buffer, or fails if it is over the limit. send_size PATH LIMIT
send_size() {
  _size=$(exec_stat_size "$1") || return
  # mksh cannot compare numbers of ten digits.
  if [ ${#_size} -lt 10 ] && [ "$_size" -le "$2" ]; then send_record size "$_size"; else fail too_large; fi
}

# check_size PATH MAX_SIZE
check_size() {
  [ -z "$(find -L "$1" -size "+$2c")" ] || fail too_large
}

# Copies a range of stdin. The offset comes twice, since tail counts from 1. copy_range OFFSET OFFSET_PLUS_ONE [LENGTH]
copy_range() {
  _length=${3-}
  if [ "$1" = 0 ] && [ -z "$_length" ]; then
    "$_cat"
  elif [ "$_gnu_dd" ]; then
    dd bs=131072 skip="$1" ${_length:+count="$_length"} iflag=fullblock,count_bytes,skip_bytes status=none
  elif [ "$1" = 0 ]; then
    head -c "$_length"
  elif [ -z "$_length" ]; then
    tail -c "+$2"
  else
    tail -c "+$2" | head -c "$_length"
  fi
}

# The range is the arguments of copy_range. read_file PATH RANGE...
read_file() {
  require_regular "$1" || return
  _path=$1
  shift
  { copy_range "$@"; } <"$_path"
}

# Like read_file, but sends a record once the file is open, because readStream returns to its caller at that point.
stream_file() {
  require_regular "$1" || return
  _path=$1
  shift
  { send_record open && copy_range "$@"; } <"$_path"
}

# Serves openBound: opens the file as descriptor 3, and prints its canonical path and then its entry.
open_bound() {
  for _try in 1 2 3 4 5; do
    require_regular "$1" || return
    command exec 3<"$1" || return
    # mksh passes a descriptor to a program only if that very command redirects it, hence each 3<&3.
    if locate_bound "$1" 3<&3; then
      print_field "$_output"
      describe -L "$_fd_path" 3<&3
      return
    fi
  done
  fail path_changed
}

# Sets $_output to the canonical path of the file on descriptor 3. Fails if the file was replaced after it was opened.
locate_bound() {
  if [ "$_has_proc" ]; then
    set_fd_path
    capture readlink "$_fd_path" && [ -f "$_fd_path" ] && [ "$_output" -ef "$_fd_path" ]
  else
    _fd_path=/dev/fd/3
    capture readlink -f "$1" && [ -f "$_fd_path" ] && [ "$(print_inode "$_output")" = "$(print_inode -L "$_fd_path")" ]
  fi
} 2>/dev/null

# Sets $_fd_path to a path by which tools can open descriptor 3. mksh's children do not inherit it, so they need /proc/$$.
# Other shells use /proc/self, because children may not read /proc/$$ if the shell gained capabilities when it started.
set_fd_path() {
  if [ "${KSH_VERSION-}" ]; then _fd_path=/proc/$$/fd/3; else _fd_path=/proc/self/fd/3; fi
}

print_inode() {
  if [ "$_bsd_stat" ]; then stat -f %i "$@"; else stat -c %i "$@"; fi
}

# read_bound RANGE...
read_bound() {
  if [ "$_bsd_stat" ]; then
    # On BSD, opening /dev/fd/3 shares the descriptor's offset, and tail is the only tool that seeks back to the start.
    tail -c "$(stat -f %z <&3)" <&3 | copy_range "$@"
  else
    { copy_range "$@"; } <"$_fd_path"
  fi
}

close_bound() {
  exec 3<&-
}
