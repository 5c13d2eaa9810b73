import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { BIN, configOf, start } from "./fixtures.ts";

const hasScript = String(spawnSync("script", ["--version"]).stdout).includes("util-linux");

function inTerminal(context, text) {
  if (!hasScript && process.env.CI !== "true") context.skip("This needs the script program: install util-linux.");
  return start("script", ["-qec", text, "/dev/null"], { stdin: "open", env: { SHELL: "/bin/sh" } });
}

test("what is typed at a terminal reaches the command, and the terminal does not hold the exit up", async (context) => {
  const run = inTerminal(context, `exec "$BIN" exec -c 'echo ready; read x; echo "<$x>"; exit 3'`);
  await run.firstOutput();
  run.child.stdin.write("typed\n");
  const { code, stdout } = await run.finish();
  expect(stdout).toContain("<typed>");
  expect(code).toBe(3);
});

test("Ctrl-C at a terminal ends the command", async (context) => {
  const run = inTerminal(context, `exec "$BIN" exec -c 'trap "touch ended" TERM; sleep 100 & echo ready; wait'`);
  await run.firstOutput();
  run.child.stdin.write("\x03");
  expect((await run.finish()).code).toBe(130);
  expect(existsSync(join(run.cwd, "ended"))).toBe(true);
});

test("a terminal that hangs up gives 129", async (context) => {
  // The shell passes the HUP on, and outlives it to note the status.
  const text = `trap 'kill -HUP $!' HUP; "$BIN" exec -c 'echo ready; sleep 100' & wait $!; wait $!; echo $? >status`;
  const run = inTerminal(context, text);
  await run.firstOutput();
  run.child.kill("SIGKILL");
  const file = join(run.cwd, "status");
  expect(await vi.waitUntil(() => existsSync(file) && readFileSync(file, "utf8"), 30_000)).toBe("129\n");
});

test("a signal during init destroys the env, and the command never runs", async () => {
  const files = configOf({ type: "host", options: { workspaceBase: "work", init: "echo $$ >../../pid; sleep 100" } });
  const run = start(BIN, ["exec", "--", "echo", "ran"], { files });
  const pidFile = join(run.cwd, "pid");
  const pid = await vi.waitUntil(() => existsSync(pidFile) && Number(readFileSync(pidFile, "utf8")), 30_000);
  run.child.kill("SIGINT");
  expect(await run.finish()).toMatchObject({ code: 130, stdout: "", stderr: "" });
  expect(readdirSync(join(run.cwd, "work"))).toEqual([]);
  expect(() => process.kill(pid, 0)).toThrow("ESRCH");
});

test("a signal ends the wait for a server that says nothing", async () => {
  const server = createServer();
  onTestFinished(() => void server.close());
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const options = { host: "127.0.0.1", port: server.address().port, configFile: false, agent: false, password: "x" };
  const files = configOf({ type: "ssh", options: { ...options, knownHostsFile: "hosts", connectTimeoutMs: 600_000 } });
  const run = start(BIN, ["exec", "--", "true"], { files });
  server.on("connection", (socket) => {
    socket.on("error", () => {}).resume();
    run.child.kill("SIGTERM");
  });
  expect(await run.finish()).toMatchObject({ code: 143, stderr: "" });
});
