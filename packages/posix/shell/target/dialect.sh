# The dialect: the facts that differ between targets. probe.sh finds them out in the first shell, and the client sends
# them to each later shell. A flag is "yes" or empty.

_temp=           # the env's private temporary folder
_has_proc=       # /proc lists the processes of this shell's PID namespace
_has_ps=         # there is no such /proc, but ps lists the processes
_gnu_dd=         # dd can count in bytes, so it never reads past a payload
_gnu_find=       # find is GNU's, whose -printf we use
_bsd_stat=       # stat takes its format with -f, not -c
_mv_flags=       # the flags that bring mv closest to the rename system call
_cat="cat"       # the path of cat
_sh=             # the path of sh
_setsid=         # the path of setsid; if empty, "set -m" gives commands their process group
_shell_limit=    # the soft limit on file locks that identifies the engine's shells (see processes/markers.sh)
_env_limit=      # the hard limit on file locks that identifies all of the env's commands
_fallback_limit= # set instead of those two if the target's own limit is too low for them (see choose_limits in probe.sh)
