# Compares and copies extended attributes, ACLs among them, for which Node has no call. A request is a line of
# "compare|copy FILE STAGE", with the paths in hexadecimal. The answer is "y" if the two then have the same, else "n".
use Config;

# llistxattr, lgetxattr, lsetxattr and lremovexattr, none of which follows a link.
my %calls = (x86_64 => [195, 192, 189, 198], aarch64 => [12, 9, 6, 15]);
my ($list, $get, $set, $remove) = @{$calls{$Config{archname} =~ s/-.*//r} // []};
# Linux's limit for one value, and for the list of names.
my $buffer = "\0" x 65536;

sub attributes_of {
  my ($path) = @_;
  # Most files have none, and the kernel is quicker to say so without a buffer.
  return () unless $list && syscall($list, $path, 0, 0) > 0;
  my $size = syscall($list, $path, $buffer, length $buffer);
  my %values;
  for my $name ($size > 0 ? split /\0/, substr($buffer, 0, $size) : ()) {
    # These vouch for the old content, and a write in place would void them too.
    next if $name =~ /^security\.(capability|ima|evm)$/;
    my $length = syscall($get, $path, $name, $buffer, length $buffer);
    $values{$name} = substr($buffer, 0, $length) if $length >= 0;
  }
  return %values;
}

sub serve {
  my ($action, $file, $stage) = @_;
  my %wanted = attributes_of($file);
  my %present = attributes_of($stage);
  for my $name (grep { !exists $wanted{$_} } keys %present) {
    return 0 unless $action eq "copy" && syscall($remove, $stage, $name) == 0;
  }
  for my $name (grep { !exists $present{$_} || $present{$_} ne $wanted{$_} } keys %wanted) {
    return 0 unless $action eq "copy" && syscall($set, $stage, $name, $wanted{$name}, length $wanted{$name}, 0) == 0;
  }
  return 1;
}

while (my $request = <STDIN>) {
  my ($action, @paths) = split " ", $request;
  syswrite STDOUT, serve($action, map { pack "H*", $_ } @paths) ? "y" : "n";
}
