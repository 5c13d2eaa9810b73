# Compares and copies extended attributes, ACLs among them, for which Node has no call. A request is a line of
# "compare|copy FILE STAGE [FOLDER DEVICE:INODE]", with all but the first word in hexadecimal. With a folder, the two are
# names in it. The answer is "y" if they then have the same attributes, else "n".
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
  my ($action, $file, $stage, $folder, $identity) = @_;
  if (defined $folder) {
    return 0 unless chdir($folder) && join(":", (stat ".")[0, 1]) eq $identity;
  }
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
  my ($action, @words) = split " ", $request;
  my $is_same = serve($action, map { pack "H*", $_ } @words);
  # A working folder would keep its file system from being unmounted.
  chdir "/";
  syswrite STDOUT, $is_same ? "y" : "n";
}
