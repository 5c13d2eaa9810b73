/** Without /proc the pattern stays as it is. The folder's own descriptor is listed too, and gone by the test. */
const CLOSE_ALL =
  'for _fd in /proc/$$/fd/*; do case $_fd in */[012]) ;; *) [ ! -e "$_fd" ] || eval "exec ${_fd##*/}<&-" ;; esac; done; exec "$@"';

/** `$0` is the script above. Of all the shells called sh, only bash and BusyBox's can name a descriptor above 9. */
const START = [
  "exec 3<&- 4<&- 5<&- 6<&- 7<&- 8<&- 9<&-",
  'for _fd in /proc/$$/fd/??*; do [ -e "$_fd" ] || break',
  'command -v bash >/dev/null && exec bash --norc --posix -c "$0" sh "$@"',
  '(exec 10<&-) 2>/dev/null && exec sh -c "$0" sh "$@"',
  "break; done",
  'exec "$@"',
].join("; ");

/** Dropbear hands a session a pipe for each other login that was in progress at its own. This closes them before `argv`. */
export function withoutLeakedDescriptors(argv: readonly string[]): readonly string[] {
  return ["sh", "-c", START, CLOSE_ALL, ...argv];
}
