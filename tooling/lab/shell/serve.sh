#!/bin/sh
# serve.sh [SERVER...]: the only child of a box's pid 1. When this script exits, the box ends.
# A server says that it is ready by writing `ready` beside this file. `prepare`, if it is there, runs first.
set -eu
control=${0%/*}

# Stdin is a pipe from the box's owner. A line detaches the box; end of file without one means that the owner died.
exec 3<&0 </dev/null
{ read -r _ <&3 || kill -KILL $$; } &
exec 3<&-

if [ -f "$control/prepare" ]; then "$control/busybox" sh -eu "$control/prepare"; fi
# In the foreground, because & would leave INT and QUIT ignored in every login shell.
if [ $# -gt 0 ]; then exec "$@"; fi
: >"$control/ready"
exec "$control/busybox" sleep 2147483647
