#!/bin/sh
# boot-daemons.sh SCRIPT [NAME FOLDER]...
# Pid 1 of a daemon box, started in its folder: moves into new network, cgroup, UTS and IPC namespaces.
set -eu
[ $$ = 1 ] || exit 2

# The supervisor reads this pipe, and sees end of file when this process exits.
if [ -f runs-containers ]; then exec 4>control/alive; fi

exec unshare --cgroup --net --uts --ipc --mount-proc sh "${0%/*}/mount-daemons.sh" "$@"
