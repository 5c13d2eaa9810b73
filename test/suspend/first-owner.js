// Starts a job in a new sandbox, suspends it, prints the handle, and ends without being made to.
import { unwrap } from "@execenv/core";
import { createDockerEnv } from "@execenv/docker";
import { createE2bEnv } from "@execenv/e2b";

const { type, options } = JSON.parse(process.argv[2]);
const env = { docker: createDockerEnv, e2b: createE2bEnv }[type]({ ...options, env: { TOKEN: "a-secret" } });
unwrap(await env.writeFile("notes", "kept"));
unwrap(await env.startBackground('until [ -e go ]; do sleep 0.05; done; echo "$TOKEN"'));
console.log(JSON.stringify(unwrap(await env.suspend())));
await env.destroy();
