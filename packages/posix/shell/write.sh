# shellcheck shell=sh
# A write is a begin, any number of payloads and a commit, in one request or in several.

_stage=

# Sets $_target to where a write lands, and $_replacing if a file is there. Makes the missing parents.
find_target() {
  _target=$1
  _replacing=
  until [ -e "$_target" ]; do
    if [ -L "$_target" ]; then
      # The kernel has its say first, on cycles and on links that it would not follow.
      require_absent "$_target" && follow_link "$_target" || return
      _target=$_hop
      continue
    fi
    case $_target in */ | */. | */..) require_absent "$_target" && fail is_directory || return ;; esac
    if [ -d "${_target%/*}/." ]; then return; fi
    make_parents "${_target%/*}" || return
  done
  _replacing=yes
  require_regular "$_target" || return
  if [ -L "$_target" ]; then capture readlink -f "$_target" && _target=$_printed || return; fi
  # A rename would get round the file's own permissions. Opening it gives the reason.
  [ -w "$_target" ] || true >>"$_target"
}

make_parents() {
  require_absent "$1/." || return
  make_folders "$1"
}

# AT_ONCE says that the whole content follows this request, and then an empty line.
# begin_write PATH MODE EXCLUSIVE AT_ONCE
begin_write() {
  _mode=$2
  _exclusive=$3
  _in_place=
  _final=
  if [ "$_exclusive" ] && is_present "$1"; then fail already_exists || return; fi
  if [ "$_pinned" ]; then find_pinned_target "$1"; else find_target "$1"; fi || return
  _sink=${_target%/*}/.execenv-$_id
  if [ -z "$_replacing$_mode" ]; then
    _final=$4
    create_stage
  elif [ "$4" ] && [ -z "$_mode" ] && stage_like_target; then
    _final=yes
  elif ! privately try_stage; then
    stage_elsewhere
  fi
}

# Most files have the owner and mode that a new one gets, one name and no ACL, and then the stage needs no change. Any
# other stage is removed while it is still empty, since whoever has opened it by now could read what comes later.
stage_like_target() {
  # shellcheck disable=SC3067 # Every shell that we run on has -O.
  [ -O "$_target" ] && [ ! -x "$_target" ] && try_stage || return
  # Unlike stat, ls shows an ACL, as a + after the mode.
  _listing=$(exec ls -ldnq "$_stage" "$_target" 2>/dev/null)
  summarize_listing "${_listing%%"$_newline"*}"
  _other_summary=$_summary
  summarize_listing "${_listing#*"$_newline"}"
  case $_listing in *"$_newline"*) [ "$_summary" ] && [ "$_summary" = "$_other_summary" ] && return ;; esac
  rm -f "$_stage"
  _stage=
  return 1
}

# Sets $_summary to the mode, links, owner and group in a line of ls -l, or to nothing if the file has an ACL.
summarize_listing() {
  set -f
  # shellcheck disable=SC2086 # Splitting is the point.
  set -- $1
  set +f
  case ${1-+} in *+) _summary= ;; *) _summary="$1 ${2-} ${3-} ${4-}" ;; esac
}

begin_append() {
  find_target "$1" && _sink=$_target && true >>"$_sink"
}

create_stage() {
  create_file "$_sink" && _stage=$_sink
}

# Only this step is silenced: the client must hear of a fork that fails.
try_stage() {
  create_stage 2>/dev/null
}

# A file can be writable in a folder that is not. On a full disk, though, a copy in place would lose the old content.
stage_elsewhere() {
  _said=$(privately create_stage 2>&1) && _stage=$_sink && return
  case ${_replacing:-new}:$_said in
    new:* | *"No space left on device" | *"uota exceeded")
      say "$_said" >&2
      return 1
      ;;
  esac
  _in_place=yes
  _sink=$_temp/stage-$_id
  ensure_temp && privately create_stage
}

# Adds a payload of $1 bytes. If that fails midway, no one knows where the next request starts.
receive() {
  [ "$1" = 0 ] || { take "$1"; } >>"$_sink" || {
    discard_stage
    record out_of_step
    reply 1
    discard_input
  }
}

# Fails a request whose payload of $1 bytes has not been read.
refuse_payload() {
  take "$1" >/dev/null
  return 1
}

# commit_write SIZE
commit_write() {
  # shellcheck disable=SC2046 # Four words a file.
  if [ "$_final" ]; then
    # The line after the payload shows that none of it is missing, without a process to measure the stage.
    if read -r _rest && [ -f "$_stage" ]; then rename_stage "$1"; else fail incomplete; fi
  else
    install_stage "$1" $(print_ownership "$_stage" ${_replacing:+"$_target"})
  fi
  _status=$?
  discard_stage
  return $_status
}

# Only for a substitution, whose subshell it replaces.
print_ownership() {
  if [ "$_bsd_stat" ]; then exec stat -f '%z %u:%g %Mp%Lp %l' "$@"; else exec stat -c '%s %u:%g %a %h' "$@"; fi
}

# install_stage SIZE, then the stage's size, owner, mode and links, then the old file's
install_stage() {
  _stage_owner=${3-} _stage_mode=${4-} _old_owner=${7-} _old_mode=${8-} _old_links=${9-}
  # A payload that was cut short must never replace the file.
  [ "$1" = "${2-}" ] || fail incomplete || return
  _wanted_mode=${_mode:-${_old_mode:-$_stage_mode}}
  if [ -z "$_old_owner" ]; then
    _replacing=
  elif [ "$_in_place" ] || [ "$_stage_owner" != "$_old_owner" ] || [ "$_old_links" -gt 1 ] || ! keep_attributes; then
    copy_in_place "$1"
    return
  fi
  [ "$_wanted_mode" = "$_stage_mode" ] || chmod "$_wanted_mode" "$_sink" || return
  rename_stage "$1"
}

# Gives the stage the old file's mode, ACL and extended attributes, where cp can. It fails if a rename would lose the ACL.
keep_attributes() {
  [ "${_cp_kind-}" ] || identify_cp
  [ "$_cp_kind" = gnu ] || return 0
  # The old ACL would open the stage to those whom a new mode is to shut out.
  if [ "$_wanted_mode" != "$_old_mode" ]; then
    # shellcheck disable=SC2012 # Only ls shows an ACL.
    case $(exec ls -ld "$_target" 2>/dev/null) in ??????????+*) return 1 ;; *) return 0 ;; esac
  fi
  # cp gives up if another writer replaces the file just then.
  for _round in 1 2 3; do
    if cp -PT --attributes-only --preserve=all --no-preserve=ownership,timestamps "$_target" "$_sink" 2>/dev/null; then
      _stage_mode=$_old_mode
      return 0
    fi
  done
  return 1
}

# Before 8.17, GNU's cp lacks --attributes-only, or empties the destination with it.
identify_cp() {
  case $(exec cp --version 2>&1) in
    *"GNU coreutils) "[5-7].* | *"GNU coreutils) 8."[0-9][!0-9]* | *"GNU coreutils) 8.1"[0-6]*) _cp_kind=other ;;
    *"GNU coreutils"*) _cp_kind=gnu ;;
    *) _cp_kind=other ;;
  esac
}

# rename_stage SIZE
rename_stage() {
  if [ "$_exclusive" ]; then
    link_stage
  elif move "$_stage" "$_target"; then
    _stage=
  else
    # A file that is mounted by itself cannot be renamed over.
    [ "$_replacing" ] && copy_in_place "$1"
  fi
}

# copy_in_place SIZE
copy_in_place() {
  [ -r "$_sink" ] || chmod 600 "$_sink" || return
  # shellcheck disable=SC2094 # The stage is only read.
  overwrite_target "$1" "$_sink" <"$_sink" && { [ -z "$_mode" ] || chmod "$_mode" "$_target"; }
}

# Copies the stage, which is also stdin. The file grows first and gives up no block, so that a full disk leaves the old
# content whole. overwrite_target SIZE STAGE
overwrite_target() {
  if [ "$_pinned" ]; then
    # This takes the descriptor by which the stage was named.
    hold_file "$_pinned" || return
    _target=$_bound
    set -- "$1" /proc/self/fd/0
  fi
  if [ ! -s "$_target" ]; then
    "$_cat" >"$_target" || { true >"$_target" && false; }
  elif [ -r "$_target" ] && command -v truncate >/dev/null; then
    _old_size=$(print_size "$_target") || return
    # Two tails, since mksh cannot add 1 to the size of a large file.
    tail -c "+$_old_size" "$2" 2>/dev/null | tail -c +2 2>/dev/null | "$_cat" >>"$_target" || {
      truncate -s "$_old_size" "$_target"
      return 1
    }
    "$_cat" 1<>"$_target" && truncate -s "$1" "$_target"
  else
    "$_cat" >"$_target"
  fi
}

print_size() {
  if [ "$_bsd_stat" ]; then stat -L -f %z "$1"; else stat -L -c %s "$1"; fi
}

# A link fails if the name is taken. Where there are no hard links, creating the file claims the name.
link_stage() {
  if ! is_present "$_target" && ln ${_pinned:+-T} "$_stage" "$_target" 2>/dev/null; then return; fi
  create_file "$_target" && move "$_stage" "$_target"
}

discard_stage() {
  [ -z "$_stage" ] || rm -f "$_stage"
  _stage=
  if [ "$_pinned" ]; then unpin; fi
}
