# Lists and removes trees without following links. GNU's find and rm descend by descriptor, which is safe. Other tools
# descend by path, so with those the shell enters and checks each folder itself.

nofollow_list_folder() (
  enter_folder "$1" && shift && list_cwd "$@"
)

nofollow_walk_folder() {
  refuse_links "${1%/*}" || return
  if [ -L "$1" ]; then fail not_directory; else nofollow_list_folder "$@"; fi
}

# Lists a tree one folder at a time, following no link, where find is not GNU's. Returns 3 if the listing is incomplete.
# walk_by_folder ROOT MAX_DEPTH SKIPPED, where SKIPPED looks like /.git/node_modules/
walk_by_folder() {
  _root=${1%/}
  _skipped=$3
  nofollow_walk_folder "$1" -maxdepth 1
  case $? in 0) _root_status=0 ;; 3) _root_status=3 ;; *) return 1 ;; esac
  (enter_folder "$1" && walk_subfolders "" "$2") || return 3
  return $_root_status
}

# walk_subfolders RELATIVE_PATH DEPTH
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

# Prints "in RELATIVE_PATH//\n" and the folder's entries. Each level of the recursion runs in its own subshell.
# visit_folder RELATIVE_PATH DEPTH
visit_folder() {
  enter_folder "$_root$1" || return
  print_text "in ${1#/}//$_newline"
  list_cwd -maxdepth 1
  _status=$?
  walk_subfolders "$1" "$2" && [ "$_status" = 0 ]
}

nofollow_remove_path() {
  enter_parent "$1" && if [ -z "$2" ] || ! is_real_folder "$_entry"; then
    remove_path "$_entry" ""
  elif has_gnu_rm; then
    rm -rf "$_entry"
  else
    remove_by_folder "$1"
  fi
  end_nofollow
}

has_gnu_rm() {
  case $(rm --version 2>/dev/null) in *"GNU coreutils"*) ;; *) false ;; esac
}

# Removes as much of the folder as it can. The shell must have entered the folder's parent.
remove_by_folder() {
  rmdir "./${1##*/}" 2>/dev/null || { (empty_folder "$1") && rmdir "./${1##*/}"; }
}

empty_folder() {
  enter_folder "$1" || return
  _outcome=0
  for _child in ./* ./.[!.]* ./..?*; do
    if is_real_folder "$_child"; then remove_by_folder "$1${_child#.}" || _outcome=1; fi
  done
  find . -mindepth 1 -maxdepth 1 ! -type d -exec rm -f {} + && return $_outcome
}
