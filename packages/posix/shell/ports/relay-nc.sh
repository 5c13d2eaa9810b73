# Connects stdin and stdout to the loopback port $1, which is $2 in hexadecimal. nc cannot try two addresses, so this
# looks in /proc/net for the address that the server listens on.
host=127.0.0.1
listens() { grep -Eqs ": ($1):$2 0*:0000 0A" /proc/net/tcp /proc/net/tcp6; }
# Use ::1 only if nothing listens on IPv4. Java's servers list 127.0.0.1 as an IPv4-mapped IPv6 address.
if listens '0{24}01000000' "$2" && ! listens '(0{16}FFFF0000)?(0100007F|0{8})' "$2"; then host=::1; fi
# OpenBSD's nc needs -N to shut down the socket's sending side when its input ends.
case $(nc -h 2>&1 </dev/null) in *OpenBSD*) exec nc -N "$host" "$1" ;; esac
exec nc "$host" "$1"
