#!/bin/sh
# e2b.sh SERVER...
# Pid 1 of an E2B stand-in's box, started in its folder. The server runs the machine's Node, so it keeps the machine's root.
set -eu

# /proc is still the machine's, so this is the pid as seen from outside.
read -r pid _ </proc/self/stat
echo "$pid" >control/pid
mount -t proc proc /proc

for device in full null random tty urandom zero; do
  cp -a "/dev/$device" skeleton/dev/
done

# The server writes files for its clients. The machine's mounts are made read-only in case a path ever escapes a
# sandbox.
mount --bind "$PWD" "$PWD"
cd "$PWD"
mount -o remount,bind,ro /
exec control/tini -- control/busybox sh control/serve.sh "$@"
