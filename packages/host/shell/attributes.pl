# Compares and copies extended attributes, including ACLs, because Node has no API for them. A request is one line:
# "compare|copy FILE STAGING_FILE [FOLDER DEVICE:INODE]", with every word but the first hex-encoded. If FOLDER is given,
# both files are names in it. The response is "y" if the two files end up with the same attributes, else "n".
use Config;

# The system call numbers of llistxattr, lgetxattr, lsetxattr and lremovexattr, which do not follow symbolic links.
my %calls = (x86_64 => [195, 192, 189, 198], aarch64 => [12, 9, 6, 15]);
my ($list, $get, $set, $remove) = @{$calls{$Config{archname} =~ s/-.*//r} // []};
# 64 KiB is Linux's limit on one attribute's value, and on the list of attribute names.
my $buffer = "\0" x 65536;

sub attributes_of {
  my ($path) = @_;
  # Most files have no attributes, and asking for only the size of the list is the fastest way to find that out.
  return () unless $list && syscall($list, $path, 0, 0) > 0;
  my $size = syscall($list, $path, $buffer, length $buffer);
  my %values;
  for my $name ($size > 0 ? split /\0/, substr($buffer, 0, $size) : ()) {
    # These attributes certify the old content. Overwriting the file in place would invalidate them too.
    next if $name =~ /^security\.(capability|ima|evm)$/;
    my $length = syscall($get, $path, $name, $buffer, length $buffer);
    $values{$name} = substr($buffer, 0, $length) if $length >= 0;
  }
  return %values;
}

sub handle_request {
  my ($action, $file, $staging_file, $folder, $identity) = @_;
  if (defined $folder) {
    return 0 unless chdir($folder) && join(":", (stat ".")[0, 1]) eq $identity;
  }
  my %wanted = attributes_of($file);
  my %present = attributes_of($staging_file);
  for my $name (grep { !exists $wanted{$_} } keys %present) {
    return 0 unless $action eq "copy" && syscall($remove, $staging_file, $name) == 0;
  }
  for my $name (grep { !exists $present{$_} || $present{$_} ne $wanted{$_} } keys %wanted) {
    return 0 unless $action eq "copy" && syscall($set, $staging_file, $name, $wanted{$name}, length $wanted{$name}, 0) == 0;
  }
  return 1;
}

while (my $request = <STDIN>) {
  my ($action, @words) = split " ", $request;
  my $is_same = handle_request($action, map { pack "H*", $_ } @words);
  # Leave the folder: a file system cannot be unmounted while it holds a process's working directory.
  chdir "/";
  syswrite STDOUT, $is_same ? "y" : "n";
}
