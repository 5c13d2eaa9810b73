# A write is begin_write, then any number of receive calls, then commit_write, in one request or in several. The content
# goes to a staging file (the stage) next to the destination, and the stage is then renamed over the destination.
#
#   $_dest        the file to create or replace, with links resolved
#   $_replacing   set if that file already exists
#   $_stage       the stage's path while it exists
#   $_write_to    the path that payloads are appended to: the stage, or for an append the destination itself
#   $_in_place    set if the stage is in the temporary folder, so it must be copied and cannot be renamed
#   $_rename_only set if the stage already has the right owner and mode, so that the commit needs no stat

_stage=

# Sets $_dest and $_replacing, and creates missing parent folders. find_dest PATH
find_dest() {
  _dest=$1
  _replacing=
  until [ -e "$_dest" ]; do
    if [ -L "$_dest" ]; then
      # Before following a dangling link by hand, let the kernel report a cycle or a link that it refuses to follow.
      require_reachable "$_dest" && follow_link "$_dest" || return
      _dest=$_hop
      continue
    fi
    case $_dest in */ | */. | */..) require_reachable "$_dest" && fail is_directory || return ;; esac
    if [ -d "${_dest%/*}/." ]; then return; fi
    require_reachable "${_dest%/*}/." && make_folders "${_dest%/*}" || return
  done
  _replacing=yes
  require_regular "$_dest" || return
  if [ -L "$_dest" ]; then capture readlink -f "$_dest" && _dest=$_output || return; fi
  # A rename could replace a file that this user may not write. Opening the file fails with the exact error.
  [ -w "$_dest" ] || true >>"$_dest"
}

# IS_SMALL says that the whole content follows this request, and then a newline.
# begin_write PATH MODE EXCLUSIVE IS_SMALL
begin_write() {
  _mode=$2 _exclusive=$3 _is_small=$4 _in_place='' _rename_only=''
  if [ "$_exclusive" ] && is_present "$1"; then fail already_exists || return; fi
  if [ "$_nofollow" ]; then nofollow_find_dest "$1"; else find_dest "$1"; fi || return
  _write_to=${_dest%/*}/.execenv-$_shell_id
  if [ -z "$_replacing$_mode" ]; then
    _rename_only=$_is_small
    create_stage
  elif [ "$_is_small" ] && [ -z "$_mode" ] && create_matching_stage; then
    _rename_only=yes
  elif ! privately try_create_stage; then
    stage_in_temp
  fi
}

# Creates a stage with the default mode, and keeps it if the destination has the same mode and owner, one hard link and no
# ACL, as most files do. Otherwise it removes the stage while still empty: a user who has opened it could read it later.
create_matching_stage() {
  [ -O "$_dest" ] && [ ! -x "$_dest" ] && try_create_stage || return
  # Unlike stat, ls shows an ACL, as a + after the mode.
  _listing=$(exec ls -ldnq "$_stage" "$_dest" 2>/dev/null)
  summarize_listing "${_listing%%"$_newline"*}"
  _other_summary=$_summary
  summarize_listing "${_listing#*"$_newline"}"
  case $_listing in *"$_newline"*) [ "$_summary" ] && [ "$_summary" = "$_other_summary" ] && return ;; esac
  rm -f "$_stage"
  _stage=
  return 1
}

# Sets $_summary to the mode, link count, owner and group from a line of ls -l, or to nothing if the file has an ACL.
summarize_listing() {
  set -f
  # shellcheck disable=SC2086 # The line is split on purpose.
  set -- $1
  set +f
  case ${1-+} in *+) _summary= ;; *) _summary="$1 ${2-} ${3-} ${4-}" ;; esac
}

begin_append() {
  find_dest "$1" && _write_to=$_dest && true >>"$_write_to"
}

create_stage() {
  create_file "$_write_to" && _stage=$_write_to
}

# Only this step discards its errors. The client must still see the message of a failed fork in the caller.
try_create_stage() {
  create_stage 2>/dev/null
}

# A writable file can be in a read-only folder. Then the stage goes to the temporary folder, and is copied over the file.
# This is not done if the disk is full, because a failed copy would lose the old content.
stage_in_temp() {
  _error=$(privately create_stage 2>&1) && _stage=$_write_to && return
  case ${_replacing:-new}:$_error in
    new:* | *"No space left on device" | *"uota exceeded")
      print_text "$_error" >&2
      return 1
      ;;
  esac
  _in_place=yes
  _write_to=$_temp/stage-$_shell_id
  ensure_temp && privately create_stage
}

# Appends a payload of $1 bytes. After a failure, an unknown part of it is unread, so the shell takes no more requests.
receive() {
  [ "$1" = 0 ] || { read_payload "$1"; } >>"$_write_to" || {
    discard_stage
    send_record out_of_sync
    end_reply 1
    discard_input
  }
}

# Discards the payload of a request that has already failed, and returns 1. skip_payload SIZE
skip_payload() {
  read_payload "$1" >/dev/null
  return 1
}

# commit_write SIZE
commit_write() {
  _size=$1
  if [ "$_rename_only" ]; then
    # Reading the newline after the payload proves that the payload was complete, without a stat process.
    if read -r _rest && [ -f "$_stage" ]; then rename_stage; else fail incomplete; fi
  else
    stat_stage_and_dest
    install_stage
  fi
  _status=$?
  discard_stage
  return $_status
}

# Prints "SIZE UID:GID MODE LINK_COUNT" for each path. It replaces the shell, so call it only inside $(…).
exec_stat() {
  if [ "$_bsd_stat" ]; then exec stat -f '%z %u:%g %Mp%Lp %l' "$@"; else exec stat -c '%s %u:%g %a %h' "$@"; fi
}

# One stat process examines both files. The $_old_* variables are empty if the destination does not exist.
stat_stage_and_dest() {
  # shellcheck disable=SC2046 # Four fields for each file.
  set -- $(exec_stat "$_stage" ${_replacing:+"$_dest"})
  _stage_size=${1-} _stage_owner=${2-} _stage_mode=${3-} _old_owner=${6-} _old_mode=${7-} _old_links=${8-}
}

# Renames the stage, or copies it over the old file if a rename would lose that file's owner, hard links or ACL.
install_stage() {
  # A payload that was cut short must never replace the file.
  [ "$_stage_size" = "$_size" ] || fail incomplete || return
  _wanted_mode=${_mode:-${_old_mode:-$_stage_mode}}
  if [ -z "$_old_owner" ]; then
    _replacing=
  elif [ "$_in_place" ] || [ "$_stage_owner" != "$_old_owner" ] || [ "$_old_links" -gt 1 ] || ! copy_attributes; then
    copy_in_place
    return
  fi
  [ "$_wanted_mode" = "$_stage_mode" ] || chmod "$_wanted_mode" "$_write_to" || return
  rename_stage
}

# With GNU's cp, gives the stage the old file's mode, ACL and extended attributes. Fails if a rename would lose the ACL.
copy_attributes() {
  [ "${_cp_kind-}" ] || probe_cp
  [ "$_cp_kind" = gnu ] || return 0
  # If the mode changes, copy nothing: the old ACL could let users open the stage whom the new mode excludes.
  if [ "$_wanted_mode" != "$_old_mode" ]; then
    # shellcheck disable=SC2012 # Only ls shows an ACL.
    case $(exec ls -ld "$_dest" 2>/dev/null) in ??????????+*) return 1 ;; *) return 0 ;; esac
  fi
  # Retry, because cp fails if another writer replaces the file at that moment.
  for _round in 1 2 3; do
    if cp -PT --attributes-only --preserve=all --no-preserve=ownership,timestamps "$_dest" "$_write_to" 2>/dev/null; then
      _stage_mode=$_old_mode
      return 0
    fi
  done
  return 1
}

# Before version 8.17, GNU's cp lacks --attributes-only, or truncates the destination with it.
probe_cp() {
  case $(exec cp --version 2>&1) in
    *"GNU coreutils) "[5-7].* | *"GNU coreutils) 8."[0-9][!0-9]* | *"GNU coreutils) 8.1"[0-6]*) _cp_kind=other ;;
    *"GNU coreutils"*) _cp_kind=gnu ;;
    *) _cp_kind=other ;;
  esac
}

rename_stage() {
  if [ "$_exclusive" ]; then
    link_stage
  elif move "$_stage" "$_dest"; then
    _stage=
  else
    # A rename fails if the destination is a mount point, as a file that is bind-mounted into a container is.
    [ "$_replacing" ] && copy_in_place
  fi
}

copy_in_place() {
  [ -r "$_write_to" ] || chmod 600 "$_write_to" || return
  overwrite_dest <"$_write_to" && { [ -z "$_mode" ] || chmod "$_mode" "$_dest"; }
}

# Copies the stage, which is also stdin, over the destination. It appends the bytes beyond the old size first and
# truncates last, so that a full disk fails the write before any old byte has changed.
overwrite_dest() {
  _source=$_write_to
  if [ "$_nofollow" ]; then
    # Opening the destination reuses descriptor 3, which held the stage. So reach the stage through stdin.
    open_regular "$_nofollow" || return
    _dest=$_fd_path _source=/proc/self/fd/0
  fi
  if [ ! -s "$_dest" ]; then
    "$_cat" >"$_dest" || { true >"$_dest" && false; }
  elif [ -r "$_dest" ] && command -v truncate >/dev/null; then
    _old_size=$(exec_stat_size "$_dest") || return
    # The second tail skips one more byte, because mksh's 32-bit arithmetic cannot add 1 to the size of a large file.
    tail -c "+$_old_size" "$_source" 2>/dev/null | tail -c +2 2>/dev/null | "$_cat" >>"$_dest" || {
      truncate -s "$_old_size" "$_dest"
      return 1
    }
    "$_cat" 1<>"$_dest" && truncate -s "$_size" "$_dest"
  else
    "$_cat" >"$_dest"
  fi
}

# For an exclusive write: ln fails if the name exists. Without hard links, an exclusive create reserves the name instead.
link_stage() {
  if ! is_present "$_dest" && ln ${_nofollow:+-T} "$_stage" "$_dest" 2>/dev/null; then return; fi
  create_file "$_dest" && move "$_stage" "$_dest"
}

discard_stage() {
  [ -z "$_stage" ] || rm -f "$_stage"
  _stage=
  if [ "$_nofollow" ]; then end_nofollow; fi
}
