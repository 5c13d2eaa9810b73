#!/bin/sh
# join-cgroups.sh LIST COMMAND...: joins the cgroups that the file LIST names, and becomes COMMAND.
# It runs nothing for a box that has stopped.
[ -f "$1" ] || { echo "This box of the lab has stopped." >&2 && exit 1; }
while IFS= read -r cgroup; do
  # This shell has one thread, and moving a thread is much faster than moving a process through cgroup.procs.
  echo 0 >"$cgroup/tasks" || exit 1
done <"$1"
shift
exec "$@"
