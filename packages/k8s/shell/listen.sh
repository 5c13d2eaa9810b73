# shellcheck shell=sh
# listen.sh ADDRESS PORT: leaves a server running that accepts connections and closes them.
# Prints what dial.sh should report for this port: "connected" with a server, "refused" without one, or else "no tool".
# The server must listen without gaps between connections, or dial.sh could mistake a gap for a firewall.
address=$1 port=$2

start() {
  "$@" </dev/null >/dev/null 2>&1 &
  echo connected
  exit
}

if perl -MSocket=getaddrinfo -e 1 2>/dev/null; then
  # shellcheck disable=SC2016
  start perl -MSocket=:DEFAULT,getaddrinfo -e '
    my ($problem, $own) = getaddrinfo($ARGV[0], $ARGV[1], { socktype => SOCK_STREAM });
    socket(my $server, $own->{family}, SOCK_STREAM, 0) or die;
    bind($server, $own->{addr}) && listen($server, SOMAXCONN) or die;
    while (1) { accept(my $client, $server) }
  ' "$address" "$port"
fi

if python3 -I -S -c 'import socket' 2>/dev/null; then
  start python3 -I -S -c 'import socket, sys
server = socket.socket(socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET)
server.bind((sys.argv[1], int(sys.argv[2])))
server.listen(128)
while True: server.accept()[0].close()
' "$address" "$port"
fi

case $(nc -h 2>&1 </dev/null) in
  *BusyBox*"persistent server"*) start nc -ll -p "$port" -e true ;;
  *OpenBSD* | *Ncat*) start nc -l -k "$address" "$port" ;;
esac

# bash cannot listen, but dial.sh can use it to tell a closed port ("refused") from a firewall that drops packets.
if command -v bash >/dev/null; then echo refused; else echo "no tool"; fi
