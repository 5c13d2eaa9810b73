# The environment variables that the engine changes for its own tools.

set_up_environment() {
  # In the C locale, tools print English errors and accept any byte. $_locale is "=VALUE", or empty if LC_ALL was unset.
  _locale=${LC_ALL+=$LC_ALL}
  export LC_ALL=C
  # If these are set and SHLVL is below 2, bash assumes that sshd started it and reads ~/.bashrc. An exec can subtract 1.
  if [ "${SSH_CLIENT-}${SSH2_CLIENT-}" ]; then export SHLVL=2; fi
}
