# shellcheck shell=sh disable=SC3013 # Every shell that we run on has -ef.
# The kernel's rename, out of an mv that has ideas of its own.

# Without -T, a link to a folder that appears at the last moment would take the entry in.
move() {
  mv "$_move" ${_pinned:+-T} "$1" "$2"
}

require_parent() {
  [ -d "${1%/*}/." ] || explain -L "${1%/*}/."
}

# The checks come in the kernel's order. rename_path FROM TO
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
    replace_own_target
  elif [ "$_move" = -fT ] || [ -f "$_to" ] || ! is_present "$_to"; then
    move "$_from" "$_to"
  else
    clear_and_move
  fi
}

# Whether the entry $1 lies somewhere below the folder $2.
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

require_same_kind() {
  if is_real_folder "$_to"; then
    is_real_folder "$_from" || refuse_kind is_directory
  elif is_real_folder "$_from"; then
    refuse_kind not_directory
  fi
}

refuse_kind() {
  if [ -w "${_from%/*}/." ] && [ -w "${_to%/*}/." ]; then fail "$1"; else fail permission_denied; fi
}

# Without -T, mv would move into a folder or follow a link. So that goes first, and is put back if the move fails.
clear_and_move() {
  if [ -z "$_pinned" ]; then
    # Either spelling may pass through what is about to go.
    capture readlink -f "${_from%/*}/" && _from=$_printed/${_from##*/} || return
    capture readlink -f "${_to%/*}/" && _to=$_printed/${_to##*/} || return
  fi
  if [ -L "$_to" ]; then
    capture readlink "$_to" && rm -f "$_to" || return
    move "$_from" "$_to" || { ln -s ${_pinned:+-T} -- "$_printed" "$_to" && false; }
  elif [ -d "$_to" ]; then
    # shellcheck disable=SC2046 # Size, owner, mode and links.
    set -- $(print_ownership "$_to")
    rmdir "$_to" || return
    move "$_from" "$_to" || { mkdir -m "$3" "$_to" && false; }
  else
    move "$_from" "$_to"
  fi
}

# GNU mv will not put a link in the place of its own target, so that steps aside first.
replace_own_target() {
  _aside=${_to%/*}/.execenv-$_id
  move "$_to" "$_aside" || return
  if move "$_from" "$_to"; then rm -f "$_aside"; else move "$_aside" "$_to" && false; fi
}
