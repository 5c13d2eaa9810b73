// Creates a sandbox, starts a background and a foreground command, prints its handle, and keeps it until stdin ends.
import { unwrap } from "@execenv/core";
import { createDockerEnv } from "@execenv/docker";
import { createE2bEnv } from "@execenv/e2b";

const { type, options } = JSON.parse(process.argv[2]);
const env = { docker: createDockerEnv, e2b: createE2bEnv }[type](options);
unwrap(await env.writeFile("notes", "kept"));
unwrap(await env.startBackground("sleep 600"));
await new Promise((onStdout) => void env.exec("echo started; sleep 600", { onStdout }));
console.log(JSON.stringify(unwrap(await env.connect())));
process.stdin.on("end", () => void env.destroy()).resume();
