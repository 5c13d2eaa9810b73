# shellcheck shell=sh
# What differs between targets. The first shell finds it out, and the client hands it to each later one.

_temp=     # the env's private folder
_proc=     # set where /proc shows this shell's own processes
_ps=       # set where ps shows them in its place
_gnu_dd=   # set where dd can count bytes, and so never reads ahead
_gnu_find= # set where find has a -printf that can be trusted
_bsd_stat= # set where stat takes -f, not -c
_move=     # the flags that make mv a plain rename, as far as it can
_cat="cat" # the path of cat
_sh=       # the path of sh
_setsid=   # the path of setsid; without it, commands get their group from job control
_mark=     # the limit that marks the engine's own processes, where there is such a limit
_hard=     # the hard limit in the marker of each of the env's commands
_tag=      # in place of those two, where the target's limit is too low for them: see choose_markers
