# shellcheck shell=sh
# The keeper runs one launcher at a time ("$@" is its command line) and prints its exit status. The launcher execs the
# user's command, so the keeper is that command's parent. Any input other than "next-launcher" is the unread part of a
# request whose launcher died. It must not be executed, so the keeper exits.
while read -r line && [ "$line" = next-launcher ]; do
  "$@"
  echo "exit $?"
done
