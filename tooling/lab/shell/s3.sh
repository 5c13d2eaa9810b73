#!/bin/bash
# The s3 box: SeaweedFS with its S3 gateway.
# shellcheck source=daemons.sh
. shell/daemons.sh

mount -t tmpfs tmpfs /tmp # it leaves sockets there
mkdir data

# Not `weed server`, which leaves the gRPC port out of this address, and can then spin on every core as it reconnects.
master=127.0.0.1:9333.19333
start master weed master -ip 127.0.0.1 -mdir data -peers none -telemetry=false -volumeSizeLimitMB 256
await listens 19333
# A bucket takes 7 volumes, and by default there are 8.
start volume weed volume -ip 127.0.0.1 -dir data -master $master -max 1000 -minFreeSpace 100MiB
start filer weed filer -ip 127.0.0.1 -defaultStoreDir data -master $master -s3 -s3.config config/s3.json -s3.port.iceberg 0
await listens 8333
serve
