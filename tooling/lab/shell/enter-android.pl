#!/usr/bin/perl
# enter-android.pl NAMESPACE UID GROUPS SETNS PRCTL DENIED PROGRAM ARGUMENT...
# Becomes PROGRAM as adbd's child would: in the device's files, as the shell user, with one socket as stdin and stdout.
# SETNS, PRCTL and DENIED are numbers of system calls. Perl, as every Debian has it and no shell can make those calls.
my ($namespace, $uid, $groups, $setns, $prctl, $denied, @argv) = @ARGV;

open(STDIN, "<&", 1) or die "stdin: $!\n";
open(my $mounts, "<", $namespace) or die "$namespace: $!\n";
syscall(0 + $setns, fileno($mounts), 0) == 0 or die "setns: $!\n";
deny(split " ", $denied) if $denied;

umask 0;
$) = "$uid $groups";
$( = $uid;
($<, $>) = ($uid, $uid);
$< == $uid && $> == $uid or die "setuid: $!\n";
exec { $argv[0] } @argv or die "$argv[0]: $!\n";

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
