# shellcheck shell=sh
# The one look at a target, at connect. It prints NAME=VALUE fields, and those that start with "_" are the dialect.

# probe TEMP_NAME SHELL MARK RESUMED HARD_LIMIT
probe() {
  find_tools cat chmod env find grep head ln mkdir mkfifo mv readlink rm rmdir sed sleep stat tail
  [ -z "$_missing" ] || {
    field "missing=$_missing"
    return 1
  }
  choose_temp "$1" "$4" || return
  probe_processes "$3" "$5"
  probe_tools
  if can_pin; then field pins=yes; fi
  probe_shells "$2"
  choose_port_relay
  field "cwd=$PWD"
  field "home=${HOME-}"
  field "cdpath=${CDPATH-}"
  for _name in _temp _proc _ps _gnu_dd _gnu_find _bsd_stat _move _cat _sh _setsid _mark _hard _tag; do eval "field \"$_name=\$$_name\""; done
} 2>/dev/null

find_tools() {
  _missing=
  for _tool; do command -v "$_tool" >/dev/null || _missing="$_missing $_tool"; done
}

choose_temp() {
  for _base in "${TMPDIR-}" /tmp /var/tmp /data/local/tmp /dev/shm; do
    case $_base in /*) _temp=${_base%/}/$1 ;; *) continue ;; esac
    if mkdir -m 700 "$_temp" || { [ "$2" ] && ensure_temp; }; then return; fi
  done
  return 1
}

probe_processes() {
  if read -r _pid _rest </proc/self/stat && [ "$_pid" = "$$" ]; then
    _proc=yes
    field "os=Linux"
    field "namespace=$(print_namespace)"
    choose_markers "$@"
    _setsid=$(command -v setsid)
  else
    _os=$(uname -s)
    field "os=$_os"
    # Linux's ps reads /proc, which is missing or has the pids of another namespace.
    [ "${_os:-Linux}" != Linux ] || return 0
    _ps=yes
    command -v ps >/dev/null || field "missing= ps"
  fi
}

# Halves the client's random hard limit until it is below the inherited one. Under 2^20 that leaves too few values to
# find processes by, so the result is only a tag: a process that lacks it is not ours. choose_markers MARK HARD_LIMIT
choose_markers() {
  _limit=$2
  until set_soft_limit "$((_limit + 1))"; do
    [ "$_limit" != 0 ] || return 0
    _limit=$((_limit / 2))
  done
  if set_soft_limit 1048576; then _mark=$1 _hard=$_limit; else _tag=$_limit; fi
  # Later shells must be able to set the mark too.
  until [ -z "$_mark" ] || set_soft_limit "$((_mark + 1))"; do _mark=$((_mark / 2)); done
}

probe_tools() {
  # Some builds of mksh have a cat of their own, which keeps pipes open that it was told to close.
  case ${KSH_VERSION-} in *KSH*) _cat=$(whence -p cat) ;; *) _cat=$(command -v cat) ;; esac
  if dd count=0 skip=0 iflag=fullblock,count_bytes,skip_bytes status=none </dev/null; then _gnu_dd=yes; fi
  # toybox has -printf too, but does not pad the fraction of a second.
  # shellcheck disable=SC2185
  case $(find --version) in *"GNU findutils"*) _gnu_find=yes ;; esac
  stat -c %f / >/dev/null || _bsd_stat=yes
  # BusyBox and toybox have -T, but with it they refuse to replace a link to a folder.
  if true >"$_temp/old" && { [ ! -e "$_temp/probed" ] || rm "$_temp/probed"; } && ln -s . "$_temp/probed" && mv -fT "$_temp/old" "$_temp/probed"; then _move=-fT; else _move=-f; fi
}

# Whether mv and ln can be kept from following a link to a folder.
can_pin() {
  [ "$_proc" ] && [ -z "$_bsd_stat" ] || return
  [ "$_gnu_find$_move" = yes-fT ] || { ln -sT old "$_temp/link" && mv -fT "$_temp/link" "$_temp/moved" && rm "$_temp/moved"; }
}

# The best first: ports/relay-programs.ts says what each can do.
choose_port_relay() {
  for _tool in perl python3 nc bash; do
    if [ "$_tool" = bash ] && ! command -v dd >/dev/null; then return; fi
    if command -v "$_tool" >/dev/null; then field "port_relay=$_tool" && return; fi
  done
}

# $1 is the shell that the user asked for, or nothing.
probe_shells() {
  _sh=$(command -v sh)
  _bash=$(command -v bash)
  _shell=${_bash:-$_sh}
  if [ "$1" ]; then _shell=$(command -v -- "$1"); fi
  case $_shell in */*) [ -f "$_shell" ] && [ -x "$_shell" ] || _shell= ;; esac
  field "shell=$_shell"
  field "env=$(command -v env)"
  # shellcheck disable=SC2016 # The other shell expands it.
  case $_shell in sh | ash | */sh | */ash) field "busybox=$("$_shell" -c 'echo "${BB_ASH_VERSION-}"; [ "${KSH_VERSION-}" ] || help' </dev/null)" ;; esac
  [ "$_gnu_find" ] || setsid_stays || _setsid=
  if [ "$_setsid" ] || has_job_control; then
    field launcher=sh
  elif [ "$_bash" ]; then
    field launcher=bash
  else
    field "missing= setsid"
  fi
}

# The setsid of toybox 0.8.3 and 0.8.4, as in Android 11, always forks, and so would lose a command's pid and status.
setsid_stays() {
  # shellcheck disable=SC2016 # The other shell expands it.
  [ "$_setsid" ] && [ "$(exec "$_setsid" "$_sh" -c 'echo "$PPID"')" = "$$" ]
} </dev/null

# Without a terminal, dash and ash accept set -m and then give a job no group.
has_job_control() (
  set -m
  tail -f /dev/null >/dev/null &
  set +m
  kill -KILL "-$!" || { kill -KILL "$!" && false; }
) </dev/null
