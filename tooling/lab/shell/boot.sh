#!/bin/sh
# boot.sh PROGRAMS OWNER rw|ro [PATH TMPFS_OPTIONS]... -- [SERVER...]
# Pid 1 of a box, started in its folder: mounts ./root, makes it the root, and hands over to tini.
set -eu
umask 022
programs=$1 owner=$2 access=$3
shift 3

mount --bind root root
mount --bind control root/.lab
for folder in lib lib64 libexec share; do
  if [ -d "$programs/usr/$folder" ]; then
    mkdir -p "root/usr/$folder"
    mount --bind -o ro "$programs/usr/$folder" "root/usr/$folder"
  fi
done
mount -t proc proc root/proc

mount -t tmpfs -o mode=755 tmpfs root/dev
for device in full null random tty urandom zero; do
  cp -a "/dev/$device" root/dev/
done
mkdir -m 1777 root/dev/shm root/dev/pts
mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts root/dev/pts
ln -s pts/ptmx /proc/self/fd root/dev/
ln -s fd/0 root/dev/stdin
ln -s fd/1 root/dev/stdout
ln -s fd/2 root/dev/stderr

chown -R "$owner" root/home/lab root/workspace
while [ "$1" != -- ]; do
  mkdir -p "root$1"
  mount -t tmpfs -o "$2" tmpfs "root$1"
  shift 2
done
shift

cd root
pivot_root . .
/.lab/busybox umount -l .
cd /
if [ "$access" = ro ]; then /.lab/busybox mount -o remount,bind,ro /; fi
exec /.lab/tini -- /.lab/busybox sh /.lab/serve.sh "$@"
