#!/bin/sh
# serve.sh [SERVER...]: the one child of a box's pid 1, which ends, and the box with it, when this does.
# A server says that it is ready by writing `ready` beside this file. `prepare`, if it is there, runs first.
set -eu
control=${0%/*}

# Stdin is the tether: its end means that the owner has died, unless a line came first to let the box stay.
exec 3<&0 </dev/null
{ read -r _ <&3 || kill -KILL $$; } &
exec 3<&-

if [ -f "$control/prepare" ]; then "$control/busybox" sh -eu "$control/prepare"; fi
# In the foreground, because & would leave INT and QUIT ignored in every session.
if [ $# -gt 0 ]; then exec "$@"; fi
: >"$control/ready"
exec "$control/busybox" sleep 2147483647
