#!/bin/bash
# Functions for the scripts of daemon boxes. They run in /run/lab, with their configuration in ./config.
set -euo pipefail
[[ $PPID == 1 && $PWD == /run/lab ]] || exit 2
exec 4>&- # the supervisor's pipe, which no container may inherit

export HOME=$PWD PATH=$PWD/conda:$PWD/debian/usr/sbin:$PWD/debian/usr/bin:$PATH
for folder in "$PWD"/debian/usr/lib/*-linux-gnu; do
  if [[ -d $folder ]]; then export LD_LIBRARY_PATH=$folder; fi
done
trap 'tail -n 5 logs/*.log | cut -c 1-300 >&2' EXIT

declare -A daemons

# start NAME COMMAND...
start() {
  sh control/revive.sh "$@" >"logs/$1.log" 2>&1 &
  daemons[$1]=$!
}

# await COMMAND...: retries COMMAND until it succeeds, or fails if a daemon exits. startBox enforces the timeout.
await() {
  local name
  until "$@" >logs/await.log 2>&1; do
    for name in "${!daemons[@]}"; do
      kill -0 "${daemons[$name]}" 2>/dev/null || { echo "$name has ended." >&2 && exit 1; }
    done
    sleep 0.2
  done
}

listens() { control/busybox nc 127.0.0.1 "$1" -e true; }

start_container_runtime() {
  start containerd containerd --config config/containerd.toml
  start registry docker-registry serve config/registry.yaml
  start private-registry docker-registry serve config/private-registry.yaml
  await test -S /run/containerd/containerd.sock
  await listens 5000
  await listens 5001
}

# Marks the box as ready, and returns when any daemon exits, which ends the box.
serve() {
  : >control/ready
  wait -n
}
