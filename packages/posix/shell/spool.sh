# shellcheck shell=sh
# Keeps the end of a stream in segments of 1 to 2 MiB, and removes the oldest. A segment is named STREAM.MIB.REST after
# the bytes before it, in two parts since mksh counts in 32 bits.

# spool STREAM
spool() {
  # A command that is told to end may still have something to say.
  trap '' TERM
  _stream=$1 _mib=0 _rest=0 _segment=
  set --
  while :; do
    if [ -z "$_segment" ]; then
      _segment=$_stream.$_mib.$_rest _size=0
      note "$_segment"
      set -- "$@" "$_segment"
      [ $# -le "$_kept_segments" ] || { rm -f "$_job/$1"; shift; }
    fi
    # Counted on its way, so that what a full disk has refused shows as a hole before the next segment.
    _count=$(copy_some | append_to "$_job/$_segment" | wc -c)
    [ $((_count + 0)) -gt 0 ] || return 0
    _size=$((_size + _count))
    _mib=$((_mib + (_rest + _count) / 1048576)) _rest=$(((_rest + _count) % 1048576))
    [ "$_size" -lt 1048576 ] && [ "$(wc -c <"$_job/$_segment")" -eq "$_size" ] || _segment=
  done
}

# Defines append_to, which passes all of its input on, and adds it to a file up to the first write that fails. Only GNU's
# tee stops there. Another would go on once the disk has room again, and so hide a hole inside a segment.
# shellcheck disable=SC2317 # spool calls it.
choose_appender() {
  case $(tee --version 2>&1 </dev/null) in
    *"GNU coreutils"*) append_to() { exec tee -a "$1"; } ;;
    *) append_to() { { (trap '' PIPE && exec tee "$_descriptors/3") | cat >>"$1"; } 3>&1; } ;;
  esac
}

# Defines copy_some, which passes on up to about 1 MiB as it comes, and takes no more than it passes on. head does neither.
# It replaces its shell, so it is for a pipeline only.
# shellcheck disable=SC2317 # spool calls it.
choose_copier() {
  if command -v dd >/dev/null; then
    copy_some() { exec dd bs=16384 count=64; }
  else
    # From 0.8.3 on, toybox's tee writes to stdout first, and so loses nothing when it dies of a file's limit.
    # shellcheck disable=SC3045 # Every shell that we run on has -c.
    copy_some() { ulimit -c 0 && ulimit -f 2048 && exec tee "$_job/gauge.$_stream"; }
    case $(tee --version) in "toybox 0."[0-7].* | "toybox 0.8."[0-2]) false ;; toybox*) ;; *) false ;; esac
  fi
}
