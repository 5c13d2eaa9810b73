# Saves a job's output in files of 1 to 2 MiB, the segments, and removes the oldest. A segment is named STREAM.MIB.REMAINDER
# after its offset in the stream. The offset is in two parts, because mksh's arithmetic has 32 bits.

# Reads stdin until it ends. "$@" holds the names of the segments that exist. spool STREAM
spool() {
  # Keep reading after TERM, since the command may print something while it shuts down.
  trap '' TERM
  _stream=$1 _mib=0 _rest=0 _segment=
  set --
  while :; do
    if [ -z "$_segment" ]; then
      _segment=$_stream.$_mib.$_rest _size=0
      touch_job_file "$_segment"
      set -- "$@" "$_segment"
      [ $# -le "$_max_segments" ] || { rm -f "$_job_folder/$1"; shift; }
    fi
    # Count the bytes that were read, not those that were saved. Bytes lost to a full disk then show as a gap in the offsets.
    _count=$(copy_chunk | append_to "$_job_folder/$_segment" | wc -c)
    [ $((_count + 0)) -gt 0 ] || return 0
    _size=$((_size + _count))
    _mib=$((_mib + (_rest + _count) / 1048576)) _rest=$(((_rest + _count) % 1048576))
    [ "$_size" -lt 1048576 ] && [ "$(wc -c <"$_job_folder/$_segment")" -eq "$_size" ] || _segment=
  done
}

# Copies all of stdin to stdout, and appends it to the file until a write fails. Only GNU's tee stops writing there. Other
# tees continue once the disk has room again, which would hide a gap inside a segment. Call it only in a pipeline.
append_to() {
  if [ "$_gnu_tee" ]; then exec tee -a "$1"; fi
  { (trap '' PIPE && exec tee "$_descriptors/3") | cat >>"$1"; } 3>&1
}

# Copies up to about 1 MiB without delay, and reads no more than it copies. head does neither. Call it only in a pipeline.
copy_chunk() {
  if [ "$_has_dd" ]; then exec dd bs=16384 count=64; fi
  # The limit on file size kills tee when the scratch file is full.
  ulimit -c 0 && ulimit -f 2048 && exec tee "$_job_folder/gauge.$_stream"
}

# Whether copy_chunk can work. From 0.8.3 on, toybox's tee writes to stdout first, so it loses nothing when it is killed.
probe_copier() {
  _has_dd=
  command -v dd >/dev/null && _has_dd=yes && return
  case $(tee --version) in "toybox 0."[0-7].* | "toybox 0.8."[0-2]) false ;; toybox*) ;; *) false ;; esac
}
