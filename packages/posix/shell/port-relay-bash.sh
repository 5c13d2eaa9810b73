# shellcheck shell=bash
# Joins stdin and stdout to the loopback's port $1. bash cannot close one direction of a socket.
{ exec 3<>"/dev/tcp/127.0.0.1/$1" || exec 3<>"/dev/tcp/::1/$1"; } 2>/dev/null || {
  echo "nothing listens there" >&2
  exit 1
}
# BusyBox's cat locks the pipe that it writes to for as long as it waits on a socket.
dd bs=65536 <&0 >&3 2>/dev/null &
# By job, since the pid may have been reused if that dd ended long ago.
trap 'kill %1 2>/dev/null' EXIT
dd bs=65536 <&3 2>/dev/null
