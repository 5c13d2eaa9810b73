#!/bin/sh
# unpack.sh DEBS TREE: unpacks every package into one tree, with /bin, /sbin and /lib merged into /usr.
# TREE/contents/PACKAGE lists the files of each.
set -eu
umask 022
debs=$1 tree=$2

mkdir -p "$tree/contents"
for folder in bin sbin lib lib64; do
  mkdir -p "$tree/usr/$folder"
  ln -s "usr/$folder" "$tree/$folder"
done

for deb in "$debs"/*.deb; do
  name=${deb##*/}
  # Not `dpkg -x`, which would replace the links above with folders.
  dpkg-deb --fsys-tarfile "$deb" >"$debs/data.tar"
  tar -xvf "$debs/data.tar" -C "$tree" --keep-directory-symlink \
    --exclude ./usr/share/doc --exclude ./usr/share/man --exclude ./usr/share/locale >"$tree/contents/${name%%_*}"
done

# No old copy of su may sit on this machine with its privileges.
find "$tree" -type f -perm /6000 -exec chmod ug-s {} +
# Debian makes this link in an install script.
if [ -f "$tree/usr/bin/mawk" ]; then ln -s mawk "$tree/usr/bin/awk"; fi
