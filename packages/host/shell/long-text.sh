# shellcheck shell=sh
# Runs shell text that is too long for an argument, reading it from descriptor 6. The final "#end-of-text" proves that
# the text is complete, and stops the command substitution from stripping the text's trailing newlines.
set -- "$(command -p cat <&6)"
exec 6<&-
case $1 in
  *'#end-of-text') eval "set --;${1%'#end-of-text'}" ;;
  *) exit 126 ;;
esac
