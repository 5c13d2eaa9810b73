export const PROGRAM_HELP = `
The configuration is --config, else $EXECENV_CONFIG, else execenv.yaml, .yml or
.json in this folder. With none, the only lane is "host": this machine.

Examples:
  execenv exec -- uname -a
  execenv exec --lane box -c 'npm test 2>&1 | tail'
  execenv conformance --lane box`;

export const EXEC_HELP = `
The exit code is the command's. It is 124 after the lane's execTimeoutMs, 125 if
execenv itself fails, and 128 + n after signal n, which also kills the command.

Examples:
  execenv exec --lane box -- ls -l 'a file'
  execenv exec --lane box -c 'cd app && npm test'
  tar -c src | execenv exec --lane box -- tar -x`;

export const CONFORMANCE_HELP = `
The exit code is 0 if no case fails, 1 if one does, and 125 if the lane cannot
be opened.

Examples:
  execenv conformance --lane box
  execenv conformance --lane box --filter exit. --json
  execenv conformance --lane box --reporter junit --output report.xml`;
