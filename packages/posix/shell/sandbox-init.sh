# shellcheck shell=sh
# Pid 1 of a sandbox. A shell that waits reaps every orphan, and a trap ends its wait at once.

# Under its own name, a "killall sh" would end the sandbox.
{ printf init >/proc/self/comm; } 2>/dev/null

# After a status of 0, a kubelet forgets that it has evicted the pod.
trap 'exit 143' TERM

# The engine will say which tools are missing.
command -v tail >/dev/null || exec sleep 600

# A command may kill the child that is waited for. Any other end would come again at once.
while :; do
  tail -f /dev/null &
  wait "$!"
  [ $? -gt 128 ] || exit 1
done
