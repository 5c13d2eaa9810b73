import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { needs } from "@execenv/lab";
import { test } from "vitest";

const ENVD = fileURLToPath(new URL("../shell/e2b-envd.pl", import.meta.url));

/**
 * Runs envd next to an unrelated process, and then kills that process. Its exit status shows whether envd sent it TERM
 * first.
 */
const SCRIPT = `sleep 60 & bystander=$!
perl "$1" "\${2-$(readlink /proc/self/ns/pid)}"
kill -KILL "$bystander"; wait "$bystander"; echo "bystander $?"`;

/** All of it runs in a PID namespace and a POSIX session of its own, so even a broken guard could reach nothing else. */
async function ask(signal, pid, serversNamespace?) {
  const isolated = ["--pid", "--fork", "--kill-child", "--mount-proc", "setsid"];
  const script = ["sh", "-c", SCRIPT, "sh", ENVD, ...(serversNamespace === undefined ? [] : [serversNamespace])];
  const child = spawn("unshare", [...isolated, ...script], { detached: true, stdio: ["pipe", "pipe", "ignore"] });
  const request = Buffer.from(`\0\0\0\0${[1, "signal", signal, pid].join("\0")}\0`);
  request.writeUInt32BE(request.length - 4);
  child.stdin.end(request);
  const [output] = await Promise.all([text(child.stdout), once(child, "close")]);
  return { refused: /^1 1$/m.test(output), bystanderSpared: output.endsWith("bystander 137\n") };
}

test.for([
  ["TERM", "-1"],
  ["TERM", "0"],
  ["TERM", "1"],
  ["TERM", ""],
  ["TERM", "4294967295"],
  ["-TERM", "1"],
])("in the server's own PID namespace, the stand-in refuses to send %s to pid %j", async ([signal, pid], context) => {
  needs(context, "root");
  context.expect(await ask(signal, pid)).toEqual({ refused: true, bystanderSpared: true });
});

test("the stand-in refuses pid -1 if it is not told the server's namespace", async (context) => {
  needs(context, "root");
  context.expect(await ask("TERM", "-1", "")).toEqual({ refused: true, bystanderSpared: true });
});

test("in another PID namespace than the server's, the stand-in signals every process", async (context) => {
  needs(context, "root");
  context.expect(await ask("TERM", "-1", "pid:[1]")).toEqual({ refused: false, bystanderSpared: false });
});
