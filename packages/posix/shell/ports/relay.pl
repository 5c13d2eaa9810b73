# Connects stdin and stdout to a loopback port, with a process for each direction.
use Socket;

my ($port) = @ARGV;
my $server;
socket($server, AF_INET, SOCK_STREAM, 0) && connect($server, pack_sockaddr_in($port, INADDR_LOOPBACK))
  or socket($server, AF_INET6, SOCK_STREAM, 0) && connect($server, pack_sockaddr_in6($port, Socket::IN6ADDR_LOOPBACK()))
  or die "connection refused: nothing listens on that port\n";
setsockopt($server, Socket::IPPROTO_TCP(), Socket::TCP_NODELAY(), 1);
binmode $_ for STDIN, STDOUT, $server;

# Returns the number of bytes copied, or undef after an error.
sub copy {
  my ($from, $to) = @_;
  my ($total, $size) = 0;
  while ($size = sysread $from, my $bytes, 65536) {
    $total += $size;
    substr($bytes, 0, syswrite($to, $bytes) // return) = "" while length $bytes;
  }
  return defined $size ? $total : undef;
}

my $uploader = fork // die "$!\n";
if (!$uploader) {
  copy(*STDIN, $server);
  shutdown $server, SHUT_WR;
  exit;
}
my $total = copy($server, *STDOUT);
if (!defined $total) {
  print STDERR "$!\n";
  kill KILL => $uploader;
  exit 1;
}
print STDERR "end $total\n";
wait;
