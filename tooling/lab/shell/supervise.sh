#!/bin/sh
# supervise.sh FOLDER COMMAND...: runs COMMAND as pid 1 of new mount and PID namespaces, then removes FOLDER.
# The mounts exist only in the namespace, so the removal cannot reach through them.
folder=$1
shift

unshare --mount --pid --fork --kill-child "$@"
status=$?
cd / && rm -rf --one-file-system "$folder"
exit "$status"
