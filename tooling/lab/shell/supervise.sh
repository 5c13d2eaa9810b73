#!/bin/sh
# supervise.sh FOLDER COMMAND...: runs COMMAND as pid 1 of new mount and PID namespaces and in the box's cgroups,
# then removes those and FOLDER.
# The mounts exist only in the namespace, so the removal cannot reach through them.
folder=$1
shift
remove_cgroups() { sh "${0%/*}/remove-cgroups.sh" "$folder/cgroups"; }

# A killed pid 1 waits for its paused containers, so unshare would never return. It closes this pipe first, so the
# reader below can thaw them.
if [ -f runs-containers ]; then
  mkfifo control/alive
  { read -r _ <control/alive || remove_cgroups; } &
fi

# /proc is still the machine's at this point, so pid 1 saves its pid as seen from outside the box.
# shellcheck disable=SC2016 # The inner shell expands these.
save_pid='read -r pid _ </proc/self/stat && echo "$pid" >control/pid && exec "$@"'
unshare --mount --pid --fork --kill-child sh "${0%/*}/join-cgroups.sh" "$folder/cgroups" sh -c "$save_pid" sh "$@"
status=$?

if [ -f runs-containers ]; then
  # Opening the pipe releases the reader, if pid 1 failed before it did so.
  exec 3<>control/alive
  echo >&3
  wait
fi
remove_cgroups || exit # the folder stays, as it says what is left
cd / && rm -rf --one-file-system "$folder"
exit "$status"
