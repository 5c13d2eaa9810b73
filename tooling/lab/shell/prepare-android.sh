#!/bin/sh
# Runs in a new box, as root: takes away what Android lacks, and leaves only /data/local/tmp and any tmpfs writable.
set -eu
busybox=/.lab/busybox

"$busybox" chown shell:shell /data/local/tmp
"$busybox" rmdir /home/lab /home /workspace /dev/shm
"$busybox" mount --bind /data/local/tmp /data/local/tmp
"$busybox" mount -o remount,hidepid=2,gid=3009 /proc
"$busybox" mount -o remount,bind,ro /
