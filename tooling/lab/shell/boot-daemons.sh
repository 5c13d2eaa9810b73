#!/bin/sh
# boot-daemons.sh SCRIPT [NAME FOLDER]...
# Pid 1 of a daemon box, started in its folder: joins its cgroups, and leaves the machine's network for good.
set -eu
[ $$ = 1 ] || exit 2

# /proc is still the machine's, so this is the pid as seen from outside.
read -r pid _ </proc/self/stat
echo "$pid" >control/pid

if [ -f cgroups ]; then
  exec 4>control/alive
  while IFS= read -r cgroup; do
    mkdir "$cgroup"
    # A new cpuset admits no process until it has processors and memory.
    for setting in cpuset.cpus cpuset.mems; do
      if [ -f "$cgroup/$setting" ]; then cat "$cgroup/../$setting" >"$cgroup/$setting"; fi
    done
    # By default all of the box gets the CPU time of one session, and each command on another lane is a session.
    if [ -f "$cgroup/cpu.shares" ]; then echo 4096 >"$cgroup/cpu.shares"; fi
    echo 0 >"$cgroup/cgroup.procs"
  done <cgroups
fi

exec unshare --cgroup --net --uts --ipc --mount-proc sh "${0%/*}/mount-daemons.sh" "$@"
