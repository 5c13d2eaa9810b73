#!/bin/sh
# mount-daemons.sh SCRIPT [NAME FOLDER]...
# Still pid 1 of a daemon box: covers the folders that daemons write to, then runs SCRIPT under tini.
# The box's folder is /run/lab, which keeps socket paths short, and each FOLDER is /run/lab/NAME.
set -eu
[ $$ = 1 ] || exit 2
umask 022
script=$1
shift

while [ $# -gt 0 ]; do
  mkdir "$1"
  mount --bind "$2" "$1"
  shift 2
done
mount -t tmpfs tmpfs /run
mkdir /run/lab
mount --no-canonicalize --rbind . /run/lab
cd /run/lab
for folder in var/lib var/log; do
  mkdir -p "$folder"
  mount --bind "$folder" "/$folder"
done

# A new /sys shows the box's own network, and cgroups whose root is the box's own.
if [ -f runs-containers ]; then
  findmnt --raw --noheadings --types cgroup --output TARGET,FS-OPTIONS >hierarchies
  umount --recursive /sys/fs/cgroup
  mount -t sysfs sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r target options; do
    mkdir "$target"
    mount -t cgroup -o "$options" cgroup "$target"
  done <hierarchies
  # The kubelet needs this. It shares nothing with the machine, from which unshare has cut these mounts off.
  mount --make-rshared /
fi

control/busybox hostname lab
control/busybox ip link set lo up
exec control/tini -- control/busybox sh /run/lab/control/serve.sh /bin/bash "/run/lab/shell/$script.sh"
