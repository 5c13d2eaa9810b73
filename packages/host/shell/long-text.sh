# shellcheck shell=sh
# Runs text that is too long for an argument, from descriptor 6. The last line shows that all of it has arrived, and
# keeps the substitution from dropping the text's own final newlines.
set -- "$(command -p cat <&6)"
exec 6<&-
case $1 in
  *'#end-of-text') eval "set --;${1%'#end-of-text'}" ;;
  *) exit 126 ;;
esac
