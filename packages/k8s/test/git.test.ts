import { execFileSync } from "node:child_process";
import { dirname } from "node:path";
import { unwrap } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { IMAGES } from "@execenv/lab";
import { copyTree } from "@execenv/workspace";
import { describe, expect, test } from "vitest";
import { foreignPod, idle, isolate, sandbox, stdoutOf, write } from "./fixtures.ts";

isolate();

const STATUS = "git status --short";

describe.concurrent("git", () => {
  test("works in a repository copied into a pod of a non-root image, also in a terminal and for a guest", async (context) => {
    const project = dirname(write("project/new.txt", "new\n"));
    execFileSync("git", ["init", "--quiet", project]);
    const { env } = sandbox(context, { image: IMAGES.git });
    await using host = createHostEnv();
    unwrap(await copyTree(host, project, env, "/workspace"));

    expect(await stdoutOf(env, `id -un; ${STATUS}`)).toBe("lab\n?? new.txt\n");
    expect(unwrap(await env.execStream(STATUS, { pty: { cols: 80, rows: 24 } }).wait())).toEqual({ exitCode: 0 });
    const { pod } = unwrap(await env.connect());
    expect(await stdoutOf(sandbox(context, { pod }).env, STATUS)).toBe("?? new.txt\n");
  });

  test("keeps its own judgement in a pod that is no sandbox", async (context) => {
    const volumeMounts = [{ name: "work", mountPath: "/workspace" }];
    const pod = await foreignPod(context, {
      containers: [idle("main", { image: IMAGES.git, volumeMounts })],
      volumes: [{ name: "work", emptyDir: {} }],
    });
    const { stderr } = unwrap(await sandbox(context, { pod }).env.exec(`git init --quiet && ${STATUS}`));
    expect(stderr).toContain("dubious ownership");
  });
});
