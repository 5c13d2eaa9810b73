# An env's first shell: it probes the target, and then serves as a command shell.

. ./command-shell.sh
. ../target/probe.sh
