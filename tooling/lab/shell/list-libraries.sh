#!/bin/sh
# list-libraries.sh TREE PROGRAM...: prints the loader and the libraries that the programs need, as paths in TREE.
set -eu
cd "$1"
shift

for loader in lib/*-linux-gnu/ld-*; do
  for program in "$@"; do
    # This fails on a script, which needs no library.
    "./$loader" --library-path "./${loader%/*}" --list "$program" 2>/dev/null || true
  done
done | sed -n -e 's|^\t\(/[^ ]*\) => .*|\1|p' -e 's|^\tlib[^ ]* => \.\(/[^ ]*\) .*|\1|p' | sort -u
