#!/bin/bash
# The docker box: dockerd with the lab's images.
# shellcheck source=daemons.sh
. shell/daemons.sh

export DOCKER_HOST=unix://$PWD/docker.sock
start_container_runtime
start dockerd dockerd --config-file config/dockerd.json --host "$DOCKER_HOST"
await docker version
docker load --quiet --input images.tar
serve
