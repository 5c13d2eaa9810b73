# Makes mv behave like the rename system call, with the same results and errors.

# Without -T, mv would move the entry into a folder if a link to one appeared at the destination just before.
move() {
  mv "$_mv_flags" ${_nofollow:+-T} "$1" "$2"
}

require_parent() {
  [ -d "${1%/*}/." ] || stat_error -L "${1%/*}/."
}

# The checks are in the kernel's order, so that the same error wins if several apply. rename_path FROM TO
rename_path() {
  trim_slashes "$2" && _to=$_trimmed
  trim_slashes "$1" && _from=$_trimmed
  require_parent "$_from" && require_parent "$_to" && require_entry "$1" || return
  [ "$_to" = "$2" ] || is_real_folder "$_from" || fail not_directory || return
  if is_inside "$_to" "$_from"; then fail inside_itself || return; fi
  if is_inside "$_from" "$_to"; then fail not_empty || return; fi
  if is_present "$_to"; then
    if is_same_entry "$_from" "$_to"; then return; fi
    require_same_kind || return
  fi
  if [ -L "$_from" ] && [ ! -L "$_to" ] && [ "$_from" -ef "$_to" ]; then
    move_link_over_its_file
  elif [ "$_mv_flags" = -fT ] || [ -f "$_to" ] || ! is_present "$_to"; then
    move "$_from" "$_to"
  else
    remove_and_move
  fi
}

# Whether the entry is anywhere below the folder. is_inside ENTRY FOLDER
is_inside() {
  is_real_folder "$2" || return
  _above=${1%/*}/.
  until [ "$_above" -ef "$2" ]; do
    if [ ! -d "$_above/.." ] || [ "$_above" -ef "$_above/.." ]; then return 1; fi
    _above=$_above/..
  done
}

is_same_entry() {
  if [ -L "$1" ] && [ -L "$2" ]; then
    [ "$(print_inode "$1")" = "$(print_inode "$2")" ]
  else
    [ ! -L "$1" ] && [ ! -L "$2" ] && [ "$1" -ef "$2" ]
  fi
}

# A folder can only replace a folder, and anything else can only replace a non-folder.
require_same_kind() {
  if is_real_folder "$_to"; then
    is_real_folder "$_from" || fail_rename is_directory
  elif is_real_folder "$_from"; then
    fail_rename not_directory
  fi
}

# The kernel checks the permissions of both folders first, so that error takes precedence.
fail_rename() {
  if [ -w "${_from%/*}/." ] && [ -w "${_to%/*}/." ]; then fail "$1"; else fail permission_denied; fi
}

# Without -T, mv moves into a destination that is a folder or a link to one. So remove that first, and restore it if
# the move fails.
remove_and_move() {
  if [ -z "$_nofollow" ]; then
    # Resolve both parents now, because either path may lead through the entry that is about to be removed.
    capture readlink -f "${_from%/*}/" && _from=$_output/${_from##*/} || return
    capture readlink -f "${_to%/*}/" && _to=$_output/${_to##*/} || return
  fi
  if [ -L "$_to" ]; then
    capture readlink "$_to" && rm -f "$_to" || return
    move "$_from" "$_to" || { ln -s ${_nofollow:+-T} -- "$_output" "$_to" && false; }
  elif [ -d "$_to" ]; then
    # shellcheck disable=SC2046 # The fields are split on purpose.
    set -- $(exec_stat "$_to")
    _old_mode=${3-}
    rmdir "$_to" || return
    move "$_from" "$_to" || { mkdir -m "$_old_mode" "$_to" && false; }
  else
    move "$_from" "$_to"
  fi
}

# GNU's mv refuses to replace a file with a link that points to it, so rename the file out of the way first.
move_link_over_its_file() {
  _backup=${_to%/*}/.execenv-$_shell_id
  move "$_to" "$_backup" || return
  if move "$_from" "$_to"; then rm -f "$_backup"; else move "$_backup" "$_to" && false; fi
}
