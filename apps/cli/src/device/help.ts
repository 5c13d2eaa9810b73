export const HUB_HELP = `
$EXECENV_HUB_TOKEN is the admin's token. $EXECENV_HUB_CLIENT_TOKENS may list
more, with commas between them, which cannot invite or revoke.

Examples:
  export EXECENV_HUB_TOKEN=$(openssl rand -hex 32)
  execenv hub
  execenv hub --listen 0.0.0.0:443 --tls-cert hub.crt --tls-key hub.key`;

export const DEVICE_HELP = `
enroll and run are for the device. The others ask a hub, with the token in
$EXECENV_HUB_TOKEN.

Examples:
  execenv device invite --hub https://hub.example --owner team-a
  execenv device enroll https://hub.example --code CODE --root "$HOME/work"
  execenv device run`;

export const RUN_HELP = `
While this runs, the hub can run anything as you, and read and change all your
files. Ctrl-C ends its commands and stops it. It dials again after any loss,
and exits with 125 if the device is revoked or another executor takes its place.`;
