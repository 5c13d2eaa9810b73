#!/bin/sh
# e2b-sandbox.sh SERVERS_PID_NAMESPACE rw|ro [PATH TMPFS_OPTIONS]...
# Pid 1 of one sandbox, started in the server's folder. BusyBox runs it, as its tools start fastest.
set -eu
umask 022
servers_namespace=$1 access=$2
shift 2

mount -t tmpfs -o mode=755 tmpfs disk
mkdir disk/root disk/changes disk/work
mount --bind disk/root disk/root
cp -a skeleton/. disk/root
mount -t overlay -o lowerdir=additions:programs/usr,upperdir=disk/changes,workdir=disk/work overlay disk/root/usr
cd disk/root
mount -t proc proc proc
mount -t tmpfs tmpfs dev/shm
mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts dev/pts
while [ $# -gt 0 ]; do
  mkdir -p ".$1"
  mount -t tmpfs -o "$2" tmpfs ".$1"
  shift 2
done
hostname e2b.local
ip link set lo up

pivot_root . .
umount -l .
cd /
if [ "$access" = ro ]; then
  mount -o remount,bind,ro /usr
  mount -o remount,bind,ro /
fi
# Not exec: this shell stays to collect orphans, which envd does not do.
setsid /usr/bin/perl /usr/bin/envd "$servers_namespace"
exit
