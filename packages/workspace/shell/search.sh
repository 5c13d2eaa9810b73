# shellcheck shell=sh
# Prints the lines of text files that match a prefilter, with context. search.sh RIPGREP_PATTERN GREP_PATTERN CONTEXT
#
# Reads one "./path" per line. For each file that matches, in input order, it prints the path, then "NUMBER:LINE" for a
# match and "NUMBER-LINE" for context. Files with a NUL are skipped. Any output on stderr makes the client discard it all.

EXIT_NO_SEARCH_PROGRAM=3
EXIT_UNSEARCHABLE_FILES=4

ripgrep_pattern=$1
grep_pattern=$2
context=$3

set -f
IFS='
'

# Prints the index of each path that is no longer a readable, regular file, and fails if there is one.
check_files() {
  index=0
  all_readable=true
  for file; do
    if [ ! -f "$file" ] || [ -L "$file" ] || [ ! -r "$file" ]; then
      echo "$index"
      all_readable=false
    fi
    index=$((index + 1))
  done
  "$all_readable"
}

# Runs grep or rg, and treats status 1 (no match) as success.
allow_no_match() {
  "$@" || [ $? -eq 1 ]
}

ripgrep() {
  allow_no_match rg --no-config --text --encoding none --no-unicode --no-mmap --color never "$@"
}

search_with_ripgrep() {
  files=$(ripgrep --files-with-matches -e "$ripgrep_pattern" "$@") || return
  [ "$files" ] || return 0
  # shellcheck disable=SC2086 # Split into lines.
  files=$(ripgrep --files-without-match -e '\x00' $files) || return
  [ "$files" ] || return 0
  # ripgrep's threads finish in any order, so sort the files and use one thread for the final search.
  files=$(printf '%s\n' "$files" | sort) || return
  # shellcheck disable=SC2086 # Split into lines.
  ripgrep --threads 1 --heading --with-filename --line-number --context "$context" -e "$ripgrep_pattern" $files
}

# Some builds of toybox have no tr, and some of BusyBox no grep -z.
if command -v tr >/dev/null; then
  contains_nul() { [ "$(tr -cd '\000' | wc -c)" -gt 0 ]; }
else
  contains_nul() { [ "$({ cat && echo; } | grep -zc '')" -gt 1 ]; }
fi

has_grep() {
  printf 'a\000' | contains_nul && echo a | grep -a -n -E -C 1 -e a >/dev/null
}

# Runs grep once per file, because only GNU's grep can separate a file's name from its lines unambiguously.
search_with_grep() {
  files=$(allow_no_match grep -a -l -E -e "$grep_pattern" "$@") || return
  for file in $files; do
    contains_nul <"$file" && continue
    printf '%s\n' "$file"
    allow_no_match grep -a -n -E -C "$context" -e "$grep_pattern" "$file" || return
  done
}

if command -v rg >/dev/null; then
  search=search_with_ripgrep
elif [ "$grep_pattern" ] && has_grep 2>/dev/null; then
  search=search_with_grep
else
  exit "$EXIT_NO_SEARCH_PROGRAM"
fi

paths=$(cat) || exit 2
# shellcheck disable=SC2086 # Split into lines.
set -- $paths
check_files "$@" || exit "$EXIT_UNSEARCHABLE_FILES"
"$search" "$@" || exit 2
