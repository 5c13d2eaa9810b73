// Starts every kind of work on an env, says what it has made, and waits to be killed.
// Usage: client.js '{ "type": "ssh", "options": {…}, "seconds": "600.123" }', where `seconds` tells its sleeps from others.
import { unwrap } from "@execenv/core";

const { type, options, seconds } = JSON.parse(process.argv[2]);
const adapter = await import(`@execenv/${type === "command" ? "posix" : type}`);
const env = adapter[`create${type[0].toUpperCase()}${type.slice(1)}Env`](options);
const handle = unwrap(await env.connect());
const file = unwrap(await env.createTempFile());

const stubborn = `trap '' HUP TERM; echo up; exec sleep ${seconds}`;
const firstOutput = (command) => command[Symbol.asyncIterator]().next();
const job = unwrap(await env.startBackground(stubborn));
unwrap(await env.pollBackground(job, { waitMs: 20_000 }));
unwrap(await env.exec(`(${stubborn}) >/dev/null 2>&1 &`));
await firstOutput(env.execStream(stubborn));
await firstOutput(env.execStream(stubborn, { stdin: "pipe" }));
if (env.supports("pty")) await firstOutput(env.execStream(stubborn, { pty: { cols: 80, rows: 24 } }));

console.log(JSON.stringify({ handle, file, cwd: env.cwd, sleeps: env.supports("pty") ? 5 : 4 }));
process.stdin.resume().on("end", () => process.exit());
