# shellcheck shell=sh
# listen.sh ADDRESS PORT: leaves a server running that accepts connections and closes them.
# Prints how dial.sh will find the port: "connected", "refused" if only the kernel can answer, or else "no tool".
# A server must never stop listening between two connections, or a dial could take that gap for a firewall.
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

# bash cannot listen, but it can tell the refusal of a closed port from silence.
if command -v bash >/dev/null; then echo refused; else echo "no tool"; fi
