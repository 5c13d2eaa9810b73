# Pid 1 of a sandbox. It sits in "wait", which reaps orphans and lets traps run at once. It exits, and so stops the
# sandbox, when the env's watchdog sends USR2, or if no watchdog has sent USR1 within $1 seconds. After USR1 it avoids
# forking, because a failed fork would end this shell if a command had used up the sandbox's process limit.

# Rename the process, so that "killall sh" does not end the sandbox.
{ printf init >/proc/self/comm; } 2>/dev/null

# Never exit with 0: the kubelet would then not report that it has evicted the pod.
trap 'exit 143' TERM
trap 'exit 124' USR2
_claimed=
trap '_claimed=yes' USR1

# Without tail, stay alive long enough for the client to report the missing tools.
command -v tail >/dev/null || exec sleep "$1"
tail -f /dev/null &
_child=$!

# Both loops restart their child if a command kills it, but not if it cannot run, since they would then spin.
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
