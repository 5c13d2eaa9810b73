# shellcheck shell=sh
# Joins stdin and stdout to the loopback's port $1, which is $2 in hexadecimal. nc cannot try two addresses.
host=127.0.0.1
listens() { grep -Eqs ": ($1):$2 0*:0000 0A" /proc/net/tcp /proc/net/tcp6; }
# Java's servers have 127.0.0.1 in its mapped form.
if listens '0{24}01000000' "$2" && ! listens '(0{16}FFFF0000)?(0100007F|0{8})' "$2"; then host=::1; fi
# OpenBSD's passes on the end of its input only when it is told to.
case $(nc -h 2>&1 </dev/null) in *OpenBSD*) exec nc -N "$host" "$1" ;; esac
exec nc "$host" "$1"
