import { unwrap } from "@execenv/core";
import { createCommandEnv } from "@execenv/posix";
import { describe, expect, test } from "vitest";
import { privateEnv, USERLANDS } from "./targets.ts";

const stdout = async (env, command) => unwrap(await env.exec(command)).stdout;

describe.each(USERLANDS)("without symlinks on %s", (userland) => {
  test("a full disk keeps the old content, and another disk takes a rename", async (context) => {
    const { env } = await privateEnv(context, { userland, tmpfs: { "/workspace": "size=1m" } });
    const files = env.withoutSymlinks();
    unwrap(await files.writeFile("d/f", "old"));
    for (const mebibytes of [1, 4])
      expect((await files.writeFile("d/f", new Uint8Array(mebibytes << 20))).error?.code).toBe("no_space");
    unwrap(await files.renameFile("d", "/tmp/d"));
    expect(await stdout(env, "ls -A; ls -A /tmp/d; cat /tmp/d/f")).toBe("f\nold");
    const large = new Uint8Array(9 << 20).fill(7);
    unwrap(await files.writeFile("/tmp/d/f", large));
    expect(Buffer.compare(unwrap(await files.readBinaryFile("/tmp/d/f")), large)).toBe(0);
  });

  test("permissions hold, and what cannot be opened is refused and not changed by name", async (context) => {
    const { env } = await privateEnv(context, { userland });
    const files = env.withoutSymlinks();
    await stdout(
      env,
      "mkdir fixed closed; echo old | tee fixed/f locked >shut; chmod 555 fixed locked; chmod 0 closed shut",
    );
    unwrap(await files.writeFile("fixed/f", "in place"));
    for (const path of ["locked", "fixed/new", "fixed/new/f", "closed/f"])
      expect((await files.writeFile(path, "x")).error?.code, path).toBe("permission_denied");
    expect((await files.setMode("shut", 0o644)).error?.code).toBe("not_supported");
    expect(unwrap(await files.walk("."))).toEqual({ ...unwrap(await env.walk(".")), complete: false });
    expect(await stdout(env, "cat locked fixed/f")).toBe("old\nin place");
  });
});

test("a target whose ln has no -T does not claim the feature", async (context) => {
  const { env: setUp, target } = await privateEnv(context, { userland: "mksh-toybox" });
  const ln = '#!/bin/sh\ncase $1 in -*T*) exit 1 ;; esac\nexec /bin/ln "$@"\n';
  unwrap(await setUp.writeFile("old/ln", ln));
  unwrap(await setUp.setMode("old/ln", 0o755));
  await using env = createCommandEnv({ argv: [...target.argv, "env", `PATH=${target.cwd}/old:/usr/bin:/bin`] });
  unwrap(await env.connect());
  expect(env.supports("withoutSymlinks")).toBe(false);
  expect((await env.withoutSymlinks().exists("/")).error).toMatchObject({
    code: "not_supported",
    message: expect.stringContaining("-T"),
  });
});
