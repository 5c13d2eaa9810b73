#!/bin/sh
# Runs in an SSH server's box before the server starts. It hashes the password and converts Dropbear's host keys.

hash='*'
if [ -f /.lab/password ]; then hash=$(/.lab/busybox mkpasswd -m sha512 -P 0 </.lab/password); fi
(umask 077 && printf '%s\n' 'root:*:::::::' "lab:$hash:::::::" >/etc/shadow)

for key in /.lab/host_*_key; do
  if [ -f /.lab/dropbear ]; then dropbearconvert openssh dropbear "$key" "$key.dropbear"; fi
done
