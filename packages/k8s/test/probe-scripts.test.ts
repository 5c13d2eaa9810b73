import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { expect, test, vi } from "vitest";
import { DIAL_SCRIPT, LISTEN_SCRIPT } from "../src/network/scripts.generated.ts";

/** The lab's images have no Python, so each tool is also tried on this machine's loopback. */
const FIND = {
  perl: ["perl", "-e", "print $^X"],
  python3: ["python3", "-c", "import sys; print(sys.executable, end='')"],
};

function pathWithOnly(tool, { skip, onTestFinished }) {
  const folder = mkdtempSync(join(tmpdir(), "execenv-probe-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [program, ...args] = FIND[tool];
  try {
    symlinkSync(execFileSync(program, args, { encoding: "utf8" }), join(folder, tool));
  } catch {
    skip(`This machine has no ${tool}.`);
  }
  return { PATH: folder };
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return String(port);
}

test.for(Object.keys(FIND))(
  "%s alone can serve a canary's port, and tell it from a closed one",
  async (tool, context) => {
    const env = pathWithOnly(tool, context);
    const peer = ["127.0.0.1", await freePort()];
    const dial = async () =>
      (await promisify(execFile)("/bin/sh", ["-c", DIAL_SCRIPT, "sh", ...peer, "5", "2"], { env })).stdout;
    expect(await dial()).toBe("refused\nrefused\n");

    const listener = spawn("/bin/sh", ["-c", LISTEN_SCRIPT, "sh", ...peer], { env, detached: true });
    context.onTestFinished(() => void process.kill(-Number(listener.pid), "SIGKILL"));
    expect(await text(listener.stdout)).toBe("connected\n");
    await vi.waitFor(async () => expect(await dial()).toBe("connected\nconnected\n"), { timeout: 20_000 });
  },
);
