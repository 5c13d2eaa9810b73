# The part of envd that has to be inside a sandbox: the parent of its commands. The server does the rest from outside.
# It is Perl because Node starts too slowly, and a shell cannot tell a signal from an exit code. It has no modules to load.
#
# A request is a 32-bit length, then an id, a verb and arguments, with a NUL after each. An answer is a line that starts with the id.
# The program's one argument is the server's PID namespace, as /proc/self/ns/pid names it.
require(__FILE__ =~ s{[^/]*$}{terminal.pl}r);
$| = 1;
my $NO_HANG = 1;
my $NOT_PERMITTED = 1;
my (%held_pipes, %awaited, %terminals);
my %verbs = (start => \&start, release => \&release, signal => \&signal, reap => \&reap, resize => \&resize);

# Answers with an errno, or with 0, the pid, and the descriptors that the server is to open through /proc.
# $terminal is "ROWS COLS SETSID", or nothing.
sub start {
  my ($id, $uid, $groups, $cwd, $wants_stdin, $terminal, $variable_count, @rest) = @_;
  my @variables = splice @rest, 0, 2 * $variable_count;
  pipe(my $its_stdin, my $stdin) && pipe(my $stdout, my $its_stdout) && pipe(my $stderr, my $its_stderr)
    && pipe(my $failure, my $its_failure) or return answer($id, $! + 0);
  my ($rows, $cols, $setsid) = split ' ', $terminal;
  my ($master, $terminal_path) = $terminal ? open_terminal() : ();
  return answer($id, $! + 0) if $terminal && !($master && set_terminal_size($master, $rows, $cols));
  my $pid = fork // return answer($id, $! + 0);
  if ($pid == 0) {
    $wants_stdin ? open(STDIN, '<&', $its_stdin) : open(STDIN, '<', '/dev/null');
    open STDOUT, '>&', $its_stdout;
    open STDERR, '>&', $its_stderr;
    enter_terminal($terminal_path, $setsid) or exit 1 if $master;
    %ENV = @variables;
    $) = $groups;
    $( = $) + 0;
    ($<, $>) = ($uid, $uid);
    $> == $uid && chdir($cwd) && exec { $rest[0] } @rest;
    syswrite $its_failure, $! + 0;
    exit 1;
  }
  close $its_failure;
  my $errno = <$failure>;
  if ($errno) {
    waitpid $pid, 0;
    return answer($id, $errno);
  }
  if ($master) {
    start_relay($master, $its_stdin, $its_stdout, $stdin, $stdout, $its_stderr);
    $terminals{$pid} = $master;
  }
  $held_pipes{$pid} = [$stdin, $stdout, $stderr];
  answer($id, 0, $pid, map { fileno $_ } @{ $held_pipes{$pid} });
}

# Starts a process that copies between the terminal and the server's pipes. It is orphaned, so pid 1 reaps it.
sub start_relay {
  my ($master, $input, $output, @others) = @_;
  my $pid = fork // return;
  return waitpid $pid, 0 if $pid;
  exit if fork;
  close $_ for STDIN, STDOUT, STDERR, @others, values %terminals, map { @$_ } values %held_pipes;
  relay_terminal($master, $input, $output);
  exit;
}

sub resize {
  my ($id, $pid, $rows, $cols) = @_;
  set_terminal_size($terminals{$pid}, $rows, $cols) if $terminals{$pid};
  answer($id);
}

sub release {
  my ($id, $pid) = @_;
  delete $held_pipes{$pid};
  answer($id);
}

# Answers with an errno if it refuses. It runs as root, so outside a sandbox -1 would reach every process of the machine.
# Perl takes a signal with a minus sign for one to a group, and the kernel takes a pid that overflows for a negative one.
sub signal {
  my ($id, $name, $pid) = @_;
  my $is_one_process = $pid =~ /\A[0-9]{1,7}\z/ && $pid >= 2;
  my $is_allowed = $name =~ /\A[A-Z]+\z/ && ($is_one_process || $pid eq '-1' && has_own_pid_namespace());
  return answer($id, $NOT_PERMITTED) unless $is_allowed;
  kill $name, $pid;
  answer($id, 0);
}

sub has_own_pid_namespace {
  my ($ours, $servers) = (readlink('/proc/self/ns/pid'), $ARGV[0]);
  return $ours && $servers =~ /\Apid:\[[0-9]+\]\z/ && $ours ne $servers && getppid() == 1;
}

# Answers with the wait status, once there is one. Until it is asked for, a command that has ended stays a zombie.
sub reap {
  my ($id, $pid) = @_;
  $awaited{$pid} = $id;
}

sub answer { print "@_\n" }

$SIG{CHLD} = sub { };    # interrupts select
answer(0, $$);
my $input = '';
while (1) {
  for my $pid (keys %awaited) {
    next unless waitpid $pid, $NO_HANG;
    answer(delete $awaited{$pid}, $?);
    delete $terminals{$pid};
  }
  # A child that ends just before select does not interrupt it, hence the limit.
  next if select(my $readable = "\1", undef, undef, %awaited ? 0.02 : undef) < 1;
  sysread(STDIN, $input, 1 << 16, length $input) or exit;
  while (length $input >= 4 && length $input >= 4 + unpack 'N', $input) {
    my ($id, $verb, @arguments) = unpack '(Z*)*', unpack 'N/a', $input;
    substr($input, 0, 4 + unpack 'N', $input) = '';
    $verbs{$verb}->($id, @arguments);
  }
}
