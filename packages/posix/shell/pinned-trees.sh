# shellcheck shell=sh
# Listing and removing trees without passing through a link. GNU's tools descend by descriptor. The others descend by
# name, so there each folder is pinned in turn.

pinned_list_folder() (
  pin_folder "$1" && shift && list_here "$@"
)

pinned_walk_folder() {
  refuse_links "${1%/*}" || return
  if [ -L "$1" ]; then fail not_directory; else pinned_list_folder "$@"; fi
}

# The walk for a find that is not GNU's. walk_by_folder ROOT DEPTH SKIPPED, the last as /NAME/NAME/
walk_by_folder() {
  _root=${1%/}
  _skipped=$3
  pinned_walk_folder "$1" -maxdepth 1
  case $? in 0) _listed=0 ;; 3) _listed=3 ;; *) return 1 ;; esac
  (pin_folder "$1" && walk_subfolders "" "$2") || return 3
  return $_listed
}

# Announces each folder as "in RELATIVE_PATH//\n" before its entries. walk_subfolders RELATIVE_PATH DEPTH
walk_subfolders() {
  [ "$2" -gt 1 ] || return 0
  _outcome=0
  for _child in ./* ./.[!.]* ./..?*; do
    is_real_folder "$_child" || continue
    case $_skipped in *"${_child#.}/"*) continue ;; esac
    (visit_folder "$1${_child#.}" $(($2 - 1))) || _outcome=3
  done
  return $_outcome
}

visit_folder() {
  pin_folder "$_root$1" || return
  say "in ${1#/}//$_newline"
  list_here -maxdepth 1
  set -- "$1" "$2" $?
  walk_subfolders "$1" "$2" && [ "$3" = 0 ]
}

pinned_remove_path() {
  pin_parent "$1" && if [ -z "$2" ] || ! is_real_folder "$_entry"; then
    remove_path "$_entry" ""
  elif has_gnu_rm; then
    rm -rf "$_entry"
  else
    remove_by_folder "$1"
  fi
  unpin
}

has_gnu_rm() {
  case $(rm --version 2>/dev/null) in *"GNU coreutils"*) ;; *) false ;; esac
}

# Removes all that it can of a folder whose parent is pinned.
remove_by_folder() {
  rmdir "./${1##*/}" 2>/dev/null || { (empty_folder "$1") && rmdir "./${1##*/}"; }
}

empty_folder() {
  pin_folder "$1" || return
  _outcome=0
  for _child in ./* ./.[!.]* ./..?*; do
    if is_real_folder "$_child"; then remove_by_folder "$1${_child#.}" || _outcome=1; fi
  done
  find . -mindepth 1 -maxdepth 1 ! -type d -exec rm -f {} + && return $_outcome
}
