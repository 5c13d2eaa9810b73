# shellcheck shell=sh
# Prints the lines of text files that pass a sieve, with their context. search.sh RIPGREP_SIEVE GREP_SIEVE CONTEXT
#
# Reads one "./path" a line. For each file with such lines, in that order, it prints the path, and then "NUMBER:LINE"
# or "NUMBER-LINE". A file that holds a NUL is not text. After any word on stderr, the client trusts none of it.

NO_TOOL=3
UNFIT_FILES=4

ripgrep_sieve=$1
grep_sieve=$2
context=$3

set -f
IFS='
'

# Prints the index of each path that is no longer a readable, regular file, and fails if there is one.
check_files() {
  index=0
  fit=true
  for file; do
    if [ ! -f "$file" ] || [ -L "$file" ] || [ ! -r "$file" ]; then
      echo "$index"
      fit=false
    fi
    index=$((index + 1))
  done
  "$fit"
}

# Runs a search, for which finding nothing is no failure.
searching() {
  "$@" || [ $? -eq 1 ]
}

ripgrep() {
  searching rg --no-config --text --encoding none --no-unicode --no-mmap --color never "$@"
}

search_with_ripgrep() {
  files=$(ripgrep --files-with-matches -e "$ripgrep_sieve" "$@") || return
  [ "$files" ] || return 0
  # shellcheck disable=SC2086 # Split into lines.
  files=$(ripgrep --files-without-match -e '\x00' $files) || return
  [ "$files" ] || return 0
  # Threads finish in any order, so the last search has only one.
  files=$(printf '%s\n' "$files" | sort) || return
  # shellcheck disable=SC2086 # Split into lines.
  ripgrep --threads 1 --heading --with-filename --line-number --context "$context" -e "$ripgrep_sieve" $files
}

# Some builds of toybox have no tr, and some of BusyBox no grep -z.
if command -v tr >/dev/null; then
  holds_nul() { [ "$(tr -cd '\000' | wc -c)" -gt 0 ]; }
else
  holds_nul() { [ "$({ cat && echo; } | grep -zc '')" -gt 1 ]; }
fi

has_grep() {
  printf 'a\000' | holds_nul && echo a | grep -a -n -E -C 1 -e a >/dev/null
}

# One file a run, since only GNU's grep can set a name apart from its lines.
search_with_grep() {
  files=$(searching grep -a -l -E -e "$grep_sieve" "$@") || return
  for file in $files; do
    holds_nul <"$file" && continue
    printf '%s\n' "$file"
    searching grep -a -n -E -C "$context" -e "$grep_sieve" "$file" || return
  done
}

if command -v rg >/dev/null; then
  search=search_with_ripgrep
elif [ "$grep_sieve" ] && has_grep 2>/dev/null; then
  search=search_with_grep
else
  exit "$NO_TOOL"
fi

paths=$(cat) || exit 2
# shellcheck disable=SC2086 # Split into lines.
set -- $paths
check_files "$@" || exit "$UNFIT_FILES"
"$search" "$@" || exit 2
