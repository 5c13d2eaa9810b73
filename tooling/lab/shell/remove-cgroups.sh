#!/bin/sh
# remove-cgroups.sh LIST: removes the cgroups that the file LIST names, and all below them, as their processes end.
# A paused container cannot end until it is thawed. Two of these may run at once.
cgroups=$(cat "$1" 2>/dev/null)
IFS='
'
set -f

for _ in $(seq 300); do
  left=
  for cgroup in $cgroups; do
    find "$cgroup" -name freezer.state -exec sh -c 'for state; do echo THAWED >"$state"; done' sh {} + 2>/dev/null
    find "$cgroup" -depth -type d -delete 2>/dev/null
    if [ -d "$cgroup" ]; then left=$cgroup; fi
  done
  if [ -z "$left" ]; then exit 0; fi
  sleep 0.1
done
echo "The cgroup $left still has processes. End those in its cgroup.procs files, then run: npm run lab -- down" >&2
exit 1
