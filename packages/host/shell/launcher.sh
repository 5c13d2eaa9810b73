# shellcheck shell=sh
# The steps by which a shell that reads its script from stdin becomes a command. It answers on stdout. The command's
# stdin, stdout and stderr wait on descriptors 3, 4 and 5, and text that is too long for an argument on 6.

# Makes the four pipes, for the env to open through /proc. A here-document is the only way to a pipe without a fork.
open_pipes() {
  exec 3<<END 4<<END 5<<END 6<<END

END

END

END

END
  if [ -p /proc/self/fd/3 ]; then
    { read -r _ <&3 && read -r _ <&4 && read -r _ <&5 && read -r _ <&6; } || exit
  else
    # Before 5.1, bash keeps a here-document in a file.
    eval 'exec 3< <(:) 4< <(:) 5< <(:) 6< <(:)' || exit
  fi
  exec 4>/proc/self/fd/4 5>/proc/self/fd/5 || exit
  echo "ready $$"
}

# Reads the next $1 bytes of the script into $request, in bash, which would make a system call for each byte.
read_ahead() {
  # shellcheck disable=SC3045,SC2034
  [ -n "${BASH_VERSION-}" ] && read -r -N "$1" request
}

enter() {
  command cd -P "$1" || {
    echo unusable-cwd
    exit
  }
  unset OLDPWD SHLVL _
}

# Sets the hard and the soft limit on file locks. dash calls that limit -w.
mark() {
  # shellcheck disable=SC3045
  { ulimit -x "$1" && ulimit -S -x "$2"; } || { ulimit -w "$1" && ulimit -S -w "$2"; }
}

# Whether exec takes options, as in bash. In dash it does not, and takes "--" for a program.
exec_has_options() {
  # shellcheck disable=SC3038
  (exec --)
}
