#!/bin/bash
# device.sh PORT [SOURCE MOUNT_POINT]... -- EXECENV...
# Pid 1 of the device's box, started in its folder: the real hub and executor, each as a user who is not root.
set -euo pipefail
[[ $$ == 1 ]] || exit 2

mount -t proc proc /proc

# As in serve.sh, the box ends when its owner dies. Pid 1 gets only the signals that it traps, so KILL would not work.
trap exit USR1
exec 3<&0 </dev/null
{ read -r _ <&3 || kill -USR1 $$; } &
exec 3<&-

# The box's folders are mounted below /run, where both users can reach them.
mount -t tmpfs -o mode=755 run /run
mkdir -m 755 own /run/lab
mount --no-canonicalize --bind own /run/lab
install -d -o 65534 -g 65534 -m 700 /run/lab/hub
install -d -o 54321 -g 54321 -m 700 /run/lab/{home,workspace,tmp,small}
mount -t tmpfs -o size=1m small /run/lab/small
port=$1
shift
while [[ $1 != -- ]]; do
  mount --rbind "$1" "$2"
  shift 2
done
shift
execenv=("$@")
runner=()

as_hub() {
  EXECENV_HUB_TOKEN=$(<token) "${runner[@]}" setpriv --reuid 65534 --regid 65534 --clear-groups env -C / "${execenv[@]}" "$@"
}

as_owner() {
  HOME=/run/lab/home TMPDIR=/run/lab/tmp "${runner[@]}" setpriv --reuid 54321 --regid 54321 --clear-groups \
    env -C / --default-signal "${execenv[@]}" "$@"
}

# revivable NAME FUNCTION ARGUMENT...
revivable() {
  runner=(sh control/revive.sh "$1")
  "${@:2}"
}

# await PID TEXT FILE: waits for TEXT to appear in FILE while PID runs. startBox enforces the timeout.
await() {
  until grep -qs "$2" "$3"; do
    kill -0 "$1" || { cat "$3" >&2 && exit 1; }
    sleep 0.05
  done
}

revivable hub as_hub hub --listen "127.0.0.1:$port" --state /run/lab/hub >hub.log 2>&1 &
hub=$!
await "$hub" "listens at" hub.log
url=$(sed -n 's/^The hub listens at //p' hub.log)
code=$(as_hub device invite --hub "$url" --owner lab)
id=$(as_owner device enroll "$url" --code "$code" --name lab --root /run/lab/workspace --home /run/lab/home |
  grep -o 'dev-[0-9a-f]*')
revivable executor as_owner device run >executor.log 2>&1 &
executor=$!
await "$executor" "Connected to" executor.log

printf '%s\n' "$url" "$id" >device
: >control/ready
wait -n "$hub" "$executor"
