# shellcheck shell=bash
# Closes the descriptors that $1 lists, and becomes the command line that follows.
for descriptor in $1; do
  eval "exec $descriptor<&-"
done
shift
exec "$@"
