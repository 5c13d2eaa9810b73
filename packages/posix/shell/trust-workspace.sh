# shellcheck shell=sh
# Arguments: WORKSPACE COMMAND... Becomes COMMAND. If the workspace or its .git belongs to another user, git would
# refuse the repository there, so this first names the workspace in git's safe.directory.

# Unlike GIT_CONFIG_COUNT, which it leaves to the user and the image, this variable can simply be appended to.
# Git reads safe.directory from it since 2.38, and understands a final /* since 2.46.
trust_by_variable() {
  case $1 in *\'*) return ;; esac
  export GIT_CONFIG_PARAMETERS="'safe.directory=$1' 'safe.directory=$1/*'${GIT_CONFIG_PARAMETERS:+ $GIT_CONFIG_PARAMETERS}"
}

# An older git reads it only from the system's or the user's file. Since 2.32 a variable can name the system's, so this
# writes one that includes the real one. /dev/shm is writable even where the root is read-only.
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

# shellcheck disable=SC3067 # Every sh that the engine supports has -O.
is_anothers() { [ -e "$1" ] && [ ! -O "$1" ]; }

if is_anothers "$1" || is_anothers "$1/.git"; then
  # Git compares paths with their links resolved. If a fork fails here, the engine must get the shell's complaint.
  _folder=$1
  if [ -L "$1" ]; then _folder=$(cd -P "$1" 2>/dev/null && pwd) || _folder=$1; fi
  trust_by_variable "$_folder"
  if command -v git; then
    case $(exec git version 2>/dev/null) in "git version 2.3"[2-7].*) trust_by_file "$_folder" 2>/dev/null ;; esac
  fi
fi </dev/null >/dev/null
shift
exec "$@"
