# Arguments: WORKSPACE COMMAND... Execs COMMAND. If the workspace or its .git belongs to another user, git would
# refuse the repository there, so this first adds the workspace to git's safe.directory setting.

# This variable can simply be extended, which leaves GIT_CONFIG_COUNT free for the user and the image.
# Git reads safe.directory from it since 2.38, and understands a final /* since 2.46.
trust_by_variable() {
  case $1 in *\'*) return ;; esac
  export GIT_CONFIG_PARAMETERS="'safe.directory=$1' 'safe.directory=$1/*'${GIT_CONFIG_PARAMETERS:+ $GIT_CONFIG_PARAMETERS}"
}

# An older git reads safe.directory only from the system or global config file. Since 2.32, GIT_CONFIG_SYSTEM can replace
# the system file, so write one that includes the original. /dev/shm is writable even where the root is read-only.
trust_by_file() {
  _file=/dev/shm/execenv-gitconfig-$(id -u)
  if [ ! -f "$_file" ]; then
    _system_file=$(GIT_EDITOR="echo" git -C / config --system --edit) &&
      git -C / config --file "$_file.$$" include.path "$_system_file" &&
      git -C / config --file "$_file.$$" safe.directory "$1" &&
      mv -f "$_file.$$" "$_file" || return
  fi
  export GIT_CONFIG_SYSTEM="$_file"
}

has_other_owner() { [ -e "$1" ] && [ ! -O "$1" ]; }

if has_other_owner "$1" || has_other_owner "$1/.git"; then
  # Git compares paths with their links resolved. Keep this shell's stderr, so that the client sees a failed fork.
  _folder=$1
  if [ -L "$1" ]; then _folder=$(cd -P "$1" 2>/dev/null && pwd) || _folder=$1; fi
  trust_by_variable "$_folder"
  if command -v git; then
    case $(exec git version 2>/dev/null) in "git version 2.3"[2-7].*) trust_by_file "$_folder" 2>/dev/null ;; esac
  fi
fi </dev/null >/dev/null
shift
exec "$@"
