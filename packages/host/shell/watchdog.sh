# shellcheck shell=sh
# Cleans up after the Node process has died, which this shell sees as the end of its input. Until then Node sends
# assignments to $marker, $groups and $stage_prefix_N, and sets "$@" to the folders that the env has created.

marker='' groups=''

# signal_commands SIGNAL: signals the env's processes. Fails if there are none.
# shellcheck disable=SC2013 # Paths in /proc contain no spaces.
signal_commands() {
  signal=$1 found=
  [ -z "$marker" ] || for file in $(grep -ls "^Max file locks  *[0-9]*  *$marker " /proc/[0-9]*/limits); do
    file=${file%/*}
    read -r stat <"$file/stat" || continue
    case ${stat##*) } in [ZX]*) ;; *) kill "-$signal" "${file##*/}" && found=yes ;; esac
  done
  for group in $groups; do ! is_reused "$group" && kill "-$signal" "-${group%@*}" && found=yes; done
  [ "$found" ]
}

# is_reused PGID[@START_TIME]: succeeds if an unrelated process now has the pid of the group's leader. That can happen
# if Node was stalled and did not update $groups. Without a usable /proc there is no start time, and this fails.
is_reused() {
  case $1 in *@*) stat=$(cat "/proc/${1%@*}/stat") || return ;; *) return 1 ;; esac
  recorded_start_time=${1#*@}
  # shellcheck disable=SC2086 # Split the fields after the program's name. The 20th is the start time.
  set -- ${stat##*) }
  [ "$recorded_start_time" != "${20}" ]
}

remove_staging_files() {
  slot=0 prefix=''
  while eval "prefix=\${stage_prefix_$slot-}" && [ "$prefix" ]; do
    for staged in "$prefix"*; do
      if [ -e "$staged" ] || [ -L "$staged" ]; then rm -rf "$staged"; fi
    done
    slot=$((slot + 1))
  done
}

clean_up() {
  if signal_commands TERM; then
    # Stay well under 1 s: if Node was itself a command of another env, that env sends this shell KILL after 1 s.
    sleep 0.4
    # Repeat, to catch processes that were forked between listing the processes and signalling them.
    for _ in 1 2 3 4 5 6 7 8; do signal_commands KILL || break; done
  fi
  remove_staging_files
  for folder; do
    # If a command removed the folder, another user may have created something at its path. Leave that alone.
    # shellcheck disable=SC3067 # Every shell that we run on has -O.
    if [ ! -O "$folder" ] || [ -L "$folder" ]; then continue; fi
    rm -rf "$folder" || { chmod -R u+rwx "$folder"; rm -rf "$folder"; }
  done
}

# Ignore signals that are sent to Node's whole process tree, so that this shell survives to clean up.
trap '' HUP INT TERM
trap 'clean_up "$@"' EXIT
