# shellcheck shell=sh
# Joins stdin and stdout to the loopback's port $1, which is $2 in hexadecimal. nc cannot try two addresses.
host=127.0.0.1
if grep -qs ": 00000000000000000000000001000000:$2 0*:0000 0A" /proc/net/tcp6; then host=::1; fi
# OpenBSD's passes on the end of its input only when it is told to.
case $(nc -h 2>&1 </dev/null) in *OpenBSD*) exec nc -N "$host" "$1" ;; esac
exec nc "$host" "$1"
