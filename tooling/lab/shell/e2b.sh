#!/bin/sh
# e2b.sh SERVER...
# Pid 1 of an E2B stand-in's box, started in its folder. The server runs the machine's Node, so it keeps the machine's root.
set -eu

mount -t proc proc /proc

for device in full null random tty urandom zero; do
  cp -a "/dev/$device" skeleton/dev/
done

# The server writes files for its clients, so the machine's / is read-only for it, in case a path escapes a sandbox.
mount --bind "$PWD" "$PWD"
cd "$PWD"
mount -o remount,bind,ro /
exec control/tini -- control/busybox sh control/serve.sh "$@"
