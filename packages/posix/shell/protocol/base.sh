# The files that most programs include. The build replaces each "." line with that file's text.

. ../target/temp.sh
. ../protocol/records.sh
. ../processes/identity.sh
. ../processes/signals.sh
. ../processes/markers.sh
