# shellcheck shell=sh
# Cleans up after an owner that has died, which ends this shell's input. Until then the owner sends lines that set
# $marker, $groups, $stage_prefix_0 and on, and as the arguments, the env's own folders.

marker='' groups=''

# Says whether there was anything to signal.
# shellcheck disable=SC2013 # These names hold no spaces.
signal_commands() {
  found=
  [ -z "$marker" ] || for file in $(grep -ls "^Max file locks  *[0-9]*  *$marker " /proc/[0-9]*/limits); do
    file=${file%/*}
    read -r stat <"$file/stat" || continue
    case ${stat##*) } in [ZX]*) ;; *) kill "-$1" "${file##*/}" && found=yes ;; esac
  done
  for group in $groups; do ! is_reused "$group" && kill "-$1" "-${group%@*}" && found=yes; done
  [ "$found" ]
}

# Where /proc is ours, a group is given as "ID@START_TIME" of its leader. An owner that was stalled has left old ones.
is_reused() {
  case $1 in *@*) stat=$(cat "/proc/${1%@*}/stat") || return ;; *) return 1 ;; esac
  # shellcheck disable=SC2086 # The fields after the name are split on purpose.
  set -- "${1#*@}" ${stat##*) }
  [ "$1" != "${21}" ]
}

remove_stages() {
  slot=0 prefix=''
  while eval "prefix=\${stage_prefix_$slot-}" && [ "$prefix" ]; do
    for stage in "$prefix"*; do
      if [ -e "$stage" ] || [ -L "$stage" ]; then rm -rf "$stage"; fi
    done
    slot=$((slot + 1))
  done
}

clean_up() {
  if signal_commands TERM; then
    # Well under a second, after which an env that runs our owner as its command kills us too.
    sleep 0.4
    # Again and again, for what was forked between a look at the processes and the signal.
    for _ in 1 2 3 4 5 6 7 8; do signal_commands KILL || break; done
  fi
  remove_stages
  for folder; do
    # Once a command has removed one, anyone may have put something under its name.
    # shellcheck disable=SC3067 # Every shell that we run on has -O.
    if [ ! -O "$folder" ] || [ -L "$folder" ]; then continue; fi
    rm -rf "$folder" || { chmod -R u+rwx "$folder"; rm -rf "$folder"; }
  done
}

# What is sent to the owner's whole tree of processes must leave this one to do its work.
trap '' HUP INT TERM
trap 'clean_up "$@"' EXIT
