# shellcheck shell=sh
# The first shell looks at the target, and then serves commands.

. ./command-shell.sh
. ./probe.sh
