#!/bin/sh
# Makes the fixtures with this checkout's build, under a neutral host name, boot id and paths. See ../README.md.
set -eu
if [ "${1:-}" != inside ]; then exec unshare --mount --uts sh "$0" inside; fi
cd "$(dirname "$0")/../../.."
# shellcheck source=/dev/null
. .lab/env
# The lab knows its processes by the boot id, so ask it before that changes.
LAB=$(node --input-type=module -e 'import * as lab from "@execenv/lab";
  console.log(JSON.stringify({ lanes: lab.labLanes(), s3: lab.labS3(), cluster: lab.labCluster() }))')
export LAB
mount -t tmpfs tmpfs /run
echo 00000000-0000-4000-8000-000000000000 >/run/boot_id
mount --bind /run/boot_id /proc/sys/kernel/random/boot_id
hostname example-host
ln -s "${DOCKER_HOST#unix://}" /run/docker.sock
mkdir /run/fixtures
DOCKER_HOST=unix:///run/docker.sock TMPDIR=/run/fixtures exec node test/released/make/all.js
