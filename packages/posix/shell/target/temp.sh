# The env's private temporary folder.

# Creates the folder again if a command has deleted it. Fails if another user's folder or a link has taken its place.
ensure_temp() {
  # shellcheck disable=SC2174 # Only the last folder of the path needs the mode.
  [ -d "$_temp" ] || mkdir -p -m 700 "$_temp" || return
  if [ ! -O "$_temp" ] || [ -L "$_temp" ]; then fail permission_denied; fi
}

# The second attempt is for folders inside it that a command has made read-only.
remove_temp() {
  [ -d "$_temp" ] && [ ! -L "$_temp" ] || return 0
  rm -rf "$_temp" 2>/dev/null || { chmod -R u+rwx "$_temp" 2>/dev/null; rm -rf "$_temp"; }
}
