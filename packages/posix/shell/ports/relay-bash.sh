# shellcheck shell=bash
# Connects stdin and stdout to the loopback port $1. bash cannot close one direction of a socket.
{ exec 3<>"/dev/tcp/127.0.0.1/$1" || exec 3<>"/dev/tcp/::1/$1"; } 2>/dev/null || {
  echo "connection refused: nothing listens on that port" >&2
  exit 1
}
# Use dd, because BusyBox's cat locks its output pipe for as long as it waits on a socket.
dd bs=65536 <&0 >&3 2>/dev/null &
# Kill by %1, not by pid: if that dd ended long ago, another process may have its pid.
trap 'kill %1 2>/dev/null' EXIT
dd bs=65536 <&3 2>/dev/null
