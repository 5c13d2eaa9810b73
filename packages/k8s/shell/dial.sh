# shellcheck shell=sh
# dial.sh ADDRESS PORT SECONDS COUNT: opens COUNT TCP connections, and gives each SECONDS to be answered.
# Prints "connected", "refused" or "unreachable" for each. A tool that is missing or broken prints none of these.
address=$1 port=$2 seconds=$3 count=$4

# This waits with select, so that a process that is starved of CPU time does not mistake its own delay for a timeout.
dial_with_perl() {
  perl -MSocket=:DEFAULT,getaddrinfo -MFcntl -MErrno=EINPROGRESS,ECONNREFUSED -e '
    my ($address, $port, $seconds) = @ARGV;
    my ($problem, $peer) = getaddrinfo($address, $port, { socktype => SOCK_STREAM });
    die "$problem\n" if $problem;
    socket(my $socket, $peer->{family}, SOCK_STREAM, 0) or die "$!\n";
    fcntl($socket, F_SETFL, O_NONBLOCK) or die "$!\n";
    my $error = connect($socket, $peer->{addr}) ? 0 : $! + 0;
    if ($error == EINPROGRESS) {
      vec(my $writable = "", fileno $socket, 1) = 1;
      my $ready = select(undef, $writable, undef, $seconds);
      die "$!\n" if $ready < 0;
      $error = unpack "i", getsockopt($socket, SOL_SOCKET, SO_ERROR) if $ready;
    }
    print $error == 0 ? "connected\n" : $error == ECONNREFUSED ? "refused\n" : "unreachable\n";
  ' "$address" "$port" "$seconds"
}

dial_with_python() {
  python3 -I -S -c 'import errno, os, socket, sys
address, port, seconds = sys.argv[1:]
client = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
client.settimeout(int(seconds))
error = client.connect_ex((address, int(port)))
os.write(1, {0: b"connected\n", errno.ECONNREFUSED: b"refused\n"}.get(error, b"unreachable\n"))
' "$address" "$port" "$seconds"
}

# bash has no connect timeout, so a child process connects. The timeout starts once the child prints "started".
dial_with_bash() {
  LC_ALL=C bash -c '
    exec 3< <(exec 2>&1; echo started; true <>"/dev/tcp/$1/$2" && echo connected)
    child=$!
    read -r _ <&3 || exit
    read -r -t "$3" answer <&3
    status=$?
    kill "$child" 2>/dev/null
    case $status:$answer in
      0:connected) echo connected ;;
      0:*"connect: Connection refused") echo refused ;;
      0:*"connect: "* | 1[2-9][0-9]:*) echo unreachable ;;
      *) echo "$answer" >&2 ;;
    esac
  ' bash "$address" "$port" "$seconds"
}

# nc cannot tell "connection refused" from a timeout.
dial_with_nc() {
  nc ${only_connect:+-z} -w "$seconds" "$address" "$port" </dev/null >/dev/null
  case $? in
    0) echo connected ;;
    1) echo unreachable ;;
  esac
}

if perl -MSocket=getaddrinfo -MFcntl -MErrno -e 1 2>/dev/null; then
  tool=perl
elif python3 -I -S -c 'import socket' 2>/dev/null; then
  tool=python
elif command -v bash >/dev/null; then
  tool=bash
else
  tool=nc
  case $(nc -h 2>&1 </dev/null) in *OpenBSD* | *Ncat*) only_connect=yes ;; *) only_connect= ;; esac
fi

# The connections start a little apart, so that one lost packet or one short outage does not fail them all.
while [ "$count" -gt 0 ]; do
  "dial_with_$tool" &
  count=$((count - 1))
  [ "$count" = 0 ] || sleep 0.1 2>/dev/null
done
wait
