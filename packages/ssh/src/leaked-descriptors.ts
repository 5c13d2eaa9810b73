/**
 * A script that closes every descriptor above 2 and then runs its arguments. The `-e` test skips the unexpanded pattern
 * where there is no /proc, and the descriptor that the shell used to list the folder.
 */
const CLOSE_ALL =
  'for _fd in /proc/$$/fd/*; do case $_fd in */[012]) ;; *) [ ! -e "$_fd" ] || eval "exec ${_fd##*/}<&-" ;; esac; done; exec "$@"';

/**
 * A script that closes descriptors 3 to 9. If any above 9 is open, it runs `CLOSE_ALL` (passed as `$0`) in bash or
 * BusyBox's sh, since other shells have no syntax for those descriptors.
 */
const START = [
  "exec 3<&- 4<&- 5<&- 6<&- 7<&- 8<&- 9<&-",
  'for _fd in /proc/$$/fd/??*; do [ -e "$_fd" ] || break',
  'command -v bash >/dev/null && exec bash --norc --posix -c "$0" sh "$@"',
  '(exec 10<&-) 2>/dev/null && exec sh -c "$0" sh "$@"',
  "break; done",
  'exec "$@"',
].join("; ");

/**
 * Wraps `argv` so that it starts with only stdin, stdout and stderr open. Dropbear leaks a pipe into a program for each
 * other login that was in progress when this connection logged in.
 */
export function withoutLeakedDescriptors(argv: readonly string[]): readonly string[] {
  return ["sh", "-c", START, CLOSE_ALL, ...argv];
}
