# shellcheck shell=sh
# The launcher is a shell that reads its script from stdin, sets up one command with these functions, and execs it. It
# responds on stdout. The command's stdin, stdout and stderr are descriptors 3, 4 and 5 until the exec. Descriptor 6
# carries shell text that is too long for an argument.

# Creates the four pipes, which Node then opens through /proc. Only a here-document creates a pipe without a fork.
open_pipes() {
  exec 3<<END 4<<END 5<<END 6<<END

END

END

END

END
  if [ -p /proc/self/fd/3 ]; then
    { read -r _ <&3 && read -r _ <&4 && read -r _ <&5 && read -r _ <&6; } || exit
  else
    # bash before 5.1 stores a here-document in a file, so use process substitution to get pipes.
    eval 'exec 3< <(:) 4< <(:) 5< <(:) 6< <(:)' || exit
  fi
  exec 4>/proc/self/fd/4 5>/proc/self/fd/5 || exit
  echo "ready $$"
}

# read_ahead BYTES: in bash, reads the next BYTES of the script into $request at once. Otherwise bash would make one
# system call per byte.
read_ahead() {
  # shellcheck disable=SC3045,SC2034
  [ -n "${BASH_VERSION-}" ] && read -r -N "$1" request
}

enter_cwd() {
  command cd -P "$1" || {
    echo unusable-cwd
    exit
  }
  unset OLDPWD SHLVL _
}

# set_marker HARD SOFT: sets the limits on file locks that identify the command's processes. dash's flag is -w.
set_marker() {
  # shellcheck disable=SC3045
  { ulimit -x "$1" && ulimit -S -x "$2"; } || { ulimit -w "$1" && ulimit -S -w "$2"; }
}

# Succeeds if exec accepts options, as in bash. dash's exec does not, and treats "--" as a program name.
exec_has_options() {
  # shellcheck disable=SC3038
  (exec --)
}
