#!/usr/bin/perl
# enter-android.pl NAMESPACE UID GROUPS SETNS PRCTL DENIED SETSID PROGRAM ARGUMENT...
# Becomes PROGRAM as adbd's child would: in the device's files, as the shell user, with one socket as stdin and stdout.
# With SETSID it starts PROGRAM in a terminal instead, and stays to relay that to the socket. Sizes come on descriptor 3.
# The four before PROGRAM are numbers of system calls. No shell can make those calls, and every Debian has Perl.
my ($namespace, $uid, $groups, $setns, $prctl, $denied, $setsid, @argv) = @ARGV;
require(__FILE__ =~ s/[^\/]*$/terminal.pl/r);

open(STDIN, "<&", 1) or die "stdin: $!\n";
open(my $mounts, "<", $namespace) or die "$namespace: $!\n";
syscall(0 + $setns, fileno($mounts), 0) == 0 or die "setns: $!\n";
fork_in_terminal() if $setsid;
deny(split " ", $denied) if $denied;

umask 0;
$) = "$uid $groups";
$( = $uid;
($<, $>) = ($uid, $uid);
$< == $uid && $> == $uid or die "setuid: $!\n";
exec { $argv[0] } @argv or die "$argv[0]: $!\n";

# Returns in the child. The parent ends with its status.
sub fork_in_terminal {
  open(my $sizes, "+<&=", 3) or die "sizes: $!\n";
  my ($master, $path) = open_terminal() or die "terminal: $!\n";
  pipe(my $entered, my $entering) or die "pipe: $!\n";
  my $pid = fork // die "fork: $!\n";
  if ($pid == 0) {
    close $sizes;
    return enter_terminal($path, $setsid) || die "$path: $!\n";
  }
  close $entering;
  <$entered>;
  $SIG{PIPE} = "IGNORE";
  $SIG{HUP} = sub { kill "HUP", $pid; exit };
  relay_terminal($master, \*STDIN, \*STDOUT, $sizes);
  close $master;
  waitpid $pid, 0;
  exit($? & 0x7f ? 128 + ($? & 0x7f) : $? >> 8);
}

# Has these calls fail with EACCES, as under SELinux, by a seccomp filter that every descendant inherits.
sub deny {
  my ($load_number, $jump_if_equal, $return) = (0x20, 0x15, 0x06);
  my ($fail_with_eacces, $allow) = (0x5000d, 0x7fff0000);
  my ($set_seccomp, $as_filter) = (22, 2);
  my @steps = (
    [$load_number, 0, 0, 0],
    map({ ([$jump_if_equal, 0, 1, $_], [$return, 0, 0, $fail_with_eacces]) } @_),
    [$return, 0, 0, $allow],
  );
  my $filter = join "", map { pack "S C C L", @$_ } @steps;
  my $program = pack "S x![P] P", scalar @steps, $filter;
  syscall(0 + $prctl, $set_seccomp, $as_filter, $program) == 0 or die "seccomp: $!\n";
}
