#!/bin/sh
# revive.sh NAME COMMAND...: runs COMMAND, and again if NAME.restart is beside this file when it ends.
control=${0%/*} name=$1
shift
while :; do
  # In the foreground, because & would leave INT and QUIT ignored.
  # shellcheck disable=SC2016 # The inner shell expands these.
  sh -c 'echo $$ >"$0"; exec "$@"' "$control/$name.pid" "$@"
  status=$?
  rm "$control/$name.restart" 2>/dev/null || exit "$status"
done
