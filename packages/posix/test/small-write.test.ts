import { chmodSync, readdirSync, readFileSync, statSync } from "node:fs";
import { Writable } from "node:stream";
import { unwrap } from "@execenv/core";
import { describe, expect, test, vi } from "vitest";
import { envOnChannels, spawnChannel } from "./own-transport.ts";
import { privateEnv, USERLANDS } from "./targets.ts";

/** An env whose channels stop passing input on in the middle of a payload that has the word HOLD. */
async function holdingEnv(context, userland) {
  const { target } = await privateEnv(context, { userland });
  const held = {};
  const open = async (argv) => {
    const channel = spawnChannel(target, argv);
    const stdin = channel.stdin.on("error", () => {});
    const write = (bytes, _encoding, done) => {
      const at = bytes.indexOf("HOLD");
      if (at < 0) return stdin.write(bytes, done);
      stdin.write(bytes.subarray(0, at));
      held.cut = () => stdin.end();
      held.release = () => stdin.write(bytes.subarray(at), done);
    };
    return { ...channel, stdin: new Writable({ write }) };
  };
  const env = envOnChannels(context, target, { open });
  const folder = target.outside(target.cwd);
  const stage = () => `${folder}/${readdirSync(folder).find((name) => name.startsWith(".execenv-"))}`;
  const content = "before HOLD after";
  const untilStaged = (mode = expect.any(Number)) =>
    vi.waitFor(() => expect(statSync(stage()).mode & 0o777).toEqual(mode), { timeout: 20_000 });
  unwrap(await env.writeFile("file", "old"));
  return { env, folder, held, content, untilStaged };
}

describe.each(USERLANDS)("on %s", (userland) => {
  test.for(["file", "new"])("a write to %s that is cut off changes nothing", async (name, context) => {
    const { env, folder, held, content, untilStaged } = await holdingEnv(context, userland);
    const writing = env.writeFile(name, content);
    await untilStaged();
    held.cut();
    expect((await writing).ok).toBe(false);
    await vi.waitFor(() => expect(readdirSync(folder)).toEqual(["file"]), { timeout: 20_000 });
    expect(readFileSync(`${folder}/file`, "utf8")).toBe("old");
  });

  test("the new content of a private file is private while it is staged", async (context) => {
    const { env, folder, held, content, untilStaged } = await holdingEnv(context, userland);
    chmodSync(`${folder}/file`, 0o600);
    const writing = env.writeFile("file", content);
    await untilStaged(0o600);
    held.release();
    unwrap(await writing);
    expect(readFileSync(`${folder}/file`, "utf8")).toBe(content);
  });
});
