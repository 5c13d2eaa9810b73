export const HUB_HELP = `
$EXECENV_HUB_TOKEN is the admin's token. $EXECENV_HUB_CLIENTS lists clients,
which cannot invite or revoke, as NAME:OWNER:TOKEN with commas between them.
A client reaches only its owner's devices, or with * as the owner, all of them.
$EXECENV_HUB_CLIENT_TOKENS lists bare tokens, which reach devices only while
all have one owner.

Examples:
  export EXECENV_HUB_TOKEN=$(openssl rand -hex 32)
  export EXECENV_HUB_CLIENTS="ci:team-a:$CI_TOKEN,scheduler:*:$OTHER_TOKEN"
  execenv hub
  execenv hub --listen 0.0.0.0:443 --tls-cert hub.crt --tls-key hub.key`;

export const DEVICE_HELP = `
enroll and run are for the device. The others ask a hub, with the token in
$EXECENV_HUB_TOKEN.

Examples:
  execenv device invite --hub https://hub.example --owner team-a
  EXECENV_DEVICE_CODE=CODE execenv device enroll https://hub.example --root "$HOME/work"
  execenv device run`;

export const RUN_HELP = `
While this runs, the hub can run anything as you, and read and change all your
files. Ctrl-C ends its commands and stops it. It dials again after any loss,
and exits with 125 if the device is revoked or another executor takes its place.`;
