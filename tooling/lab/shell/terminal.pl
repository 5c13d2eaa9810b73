# Terminals for the stand-ins, since Node can make none. The numbers are Linux's, on x86-64 and ARM alike.
my ($READ_WRITE, $NOT_CONTROLLING, $NON_BLOCKING) = (2, 0x100, 0x800);
my ($UNLOCK, $GET_NUMBER, $SET_SIZE) = (0x40045431, 0x80045430, 0x5414);

# Gives the master, and the path of the other end. Both are root's, and the size is 0 by 0.
sub open_terminal {
  my ($locked, $number) = (pack('i', 0), pack('i', 0));
  sysopen(my $master, '/dev/ptmx', $READ_WRITE | $NOT_CONTROLLING | $NON_BLOCKING) or return;
  ioctl($master, $UNLOCK, $locked) && ioctl($master, $GET_NUMBER, $number) or return;
  ($master, '/dev/pts/' . unpack 'i', $number);
}

sub set_terminal_size {
  my ($master, $rows, $cols) = @_;
  ioctl $master, $SET_SIZE, my $size = pack 'S4', $rows, $cols, 0, 0;
}

# Starts a POSIX session, and makes the terminal its controlling one and all three streams. $setsid is that call's number.
sub enter_terminal {
  my ($path, $setsid) = @_;
  syscall(0 + $setsid) >= 0 && open(STDIN, '+<', $path) && open(STDOUT, '>&', STDIN) && open(STDERR, '>&', STDIN);
}

# Copies both ways until no process has the terminal open, or our input ends. Each line on $sizes is "ROWS COLS", and
# is answered when it has taken effect.
sub relay_terminal {
  my ($master, $input, $output, $sizes) = @_;
  my $typed = '';
  while (1) {
    my ($readable, $writable) = ('', '');
    vec($readable, fileno $_, 1) = 1 for $master, $sizes // (), length $typed ? () : $input;
    vec($writable, fileno $master, 1) = length $typed ? 1 : 0;
    next if select($readable, $writable, undef, undef) < 1;
    if (vec $readable, fileno $master, 1) {
      my $count = sysread $master, my $shown, 1 << 14;
      return if !$count && $! != 11;    # EAGAIN
      substr($shown, 0, syswrite($output, $shown) // return) = '' while length $shown;
    }
    substr($typed, 0, syswrite($master, $typed) // 0) = '' if length $typed;
    sysread($input, $typed, 1 << 16) or return if vec $readable, fileno $input, 1;
    next unless $sizes && vec $readable, fileno $sizes, 1;
    sysread($sizes, my $size, 64) or return;
    set_terminal_size($master, split ' ', $size);
    syswrite $sizes, "\n";
  }
}

1;
