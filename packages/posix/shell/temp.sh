# shellcheck shell=sh
# The end of the env's private folder, at destroy or when the lease lapses.

# Also with folders in it that a command has made read-only.
remove_temp() {
  [ -d "$_temp" ] && [ ! -L "$_temp" ] || return 0
  rm -rf "$_temp" 2>/dev/null || { chmod -R u+rwx "$_temp" 2>/dev/null; rm -rf "$_temp"; }
}
