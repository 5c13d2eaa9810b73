#!/bin/bash
# close-descriptors.sh COMMAND...: becomes COMMAND, with no descriptor above 2.
# Node passes on those that it inherited, and a real remote target would never see them. Dash can close only up to 9.
for path in /proc/self/fd/*; do
  descriptor=${path##*/}
  if ((descriptor > 2)); then exec {descriptor}>&-; fi
done
exec "$@"
