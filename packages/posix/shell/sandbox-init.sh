# shellcheck shell=sh
# Pid 1 of a sandbox. A shell that waits reaps every orphan, and a trap ends its wait at once. It ends the sandbox when
# the env's watchdog says USR2, or if none has said USR1 within $1 seconds. After that it has no need to fork, at which
# a shell dies when a command has used up the sandbox's processes.

# Under its own name, a "killall sh" would end the sandbox.
{ printf init >/proc/self/comm; } 2>/dev/null

# After a status of 0, a kubelet forgets that it has evicted the pod.
trap 'exit 143' TERM
trap 'exit 124' USR2
_claimed=
trap '_claimed=yes' USR1

# The engine will say which tools are missing.
command -v tail >/dev/null || exec sleep "$1"
tail -f /dev/null &
_child=$!

# A command may kill the child that is waited for. Any other end would come again at once.
while [ -z "$_claimed" ]; do
  sleep "$1" &
  [ "$_claimed" ] || wait "$!"
  case $_claimed:$? in yes:*) kill -KILL "$!" ;; :0) exit 124 ;; :12[67]) break ;; esac
done
trap '' USR1
while :; do
  wait "$_child"
  [ $? -gt 128 ] || exit 1
  tail -f /dev/null &
  _child=$!
done
