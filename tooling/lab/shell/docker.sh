#!/bin/bash
# The docker box: dockerd with the lab's images.
# shellcheck source=daemons.sh
. shell/daemons.sh

export DOCKER_HOST=unix://$PWD/docker.sock
# Debian makes this link in an install script. The legacy variant changes rules fastest, where the kernel has it.
mkdir bin
export PATH=$PWD/bin:$PATH XTABLES_LIBDIR=$LD_LIBRARY_PATH/xtables
if iptables-legacy --list --numeric >/dev/null 2>&1; then variant=legacy; else variant=nft; fi
ln -s "$PWD/debian/usr/sbin/xtables-$variant-multi" bin/iptables

start_container_runtime
start dockerd dockerd --config-file config/dockerd.json --host "$DOCKER_HOST"
await docker version
docker load --quiet --input images.tar
serve
