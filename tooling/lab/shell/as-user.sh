#!/bin/sh
# as-user.sh ID CWD [SOURCE MOUNT_POINT]... -- COMMAND...: binds each pair, then runs COMMAND as that user and group.
set -eu
id=$1 cwd=$2
shift 2

mount -t proc proc /proc
while [ "$1" != -- ]; do
  mount --rbind "$1" "$2"
  shift 2
done
shift

cd "$cwd"
# This shell stays as pid 1: it reaps orphans, and the command keeps the usual response to signals.
setpriv --reuid "$id" --regid "$id" --clear-groups "$@" || exit
