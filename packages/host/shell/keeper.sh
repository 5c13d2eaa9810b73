# shellcheck shell=sh
# Starts one launcher after another, and reports how each ended. A launcher becomes the command, so this is its parent.
# "$@" is the launcher's command line. Any other input is the rest of a request whose launcher died, and must not run.
while read -r order && [ "$order" = next-launcher ]; do
  "$@"
  echo "exit $?"
done
