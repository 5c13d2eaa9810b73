import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { busyBoxAsSh, HIDE_BASH, inNamespace, LOCAL_ENVS, runClient } from "./client.ts";

const LIST = '["sh", "-c", "for path in /proc/$$/fd/*; do [ ! -e $path ] || echo ${path##*/}; done"]';

function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "execenv-descriptors-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A wrapper that opens `file` on these descriptors, as a script does for `flock`. */
const holding = (file, descriptors, setup = ":") => [
  "bash",
  "-c",
  `exec ${descriptors.map((descriptor) => `${descriptor}>>"$0"`).join(" ")}; ${setup}; exec "$@"`,
  file,
];

/** Code that gives the other processes which have `file` open. */
const holdersOf = (file) => `
  fs.readdirSync("/proc").filter((pid) => /^\\d/.test(pid) && Number(pid) !== process.pid).filter((pid) => {
    try {
      return fs.readdirSync("/proc/" + pid + "/fd").some((fd) => fs.readlinkSync("/proc/" + pid + "/fd/" + fd) === "${file}");
    } catch {}
  })`;

describe.each(Object.entries(LOCAL_ENVS))("on %s", (_name, createEnv) => {
  const look = (file) => `
    const env = ${createEnv};
    const seen = unwrap(await env.exec(${LIST})).stdout.trim().split("\\n");
    const terminal = env.supports("pty") && env.execStream("echo; sleep 60", { pty: { cols: 9, rows: 9 } });
    if (terminal) await terminal[Symbol.asyncIterator]().next();
    const holders = ${holdersOf(file)};
    await env.destroy();
    return { seen, holders };`;

  test("no descriptor of the client's reaches a command, or any process of the env", async () => {
    const file = join(scratchFolder(), "lock");
    expect(await runClient(holding(file, [9, 40, 200]), look(file))).toEqual({ seen: ["0", "1", "2"], holders: [] });
  });

  test("nor does one without bash, where /dev/null takes its place", async (context) => {
    const file = join(scratchFolder(), "lock");
    const wrapper = [...inNamespace(context), ...holding(file, [40, 200], HIDE_BASH)];
    expect((await runClient(wrapper, look(file))).holders).toEqual([]);
  });

  test("nor does one where sh is BusyBox's", async (context) => {
    const folder = scratchFolder();
    const file = join(folder, "lock");
    const wrapper = [...inNamespace(context), ...holding(file, [40, 200], await busyBoxAsSh(context, folder))];
    expect(await runClient(wrapper, look(file))).toEqual({ seen: ["0", "1", "2"], holders: [] });
  });
});

test("no descriptor of the client's reaches a ProxyCommand, or the ssh that leads to a daemon", async () => {
  const folder = scratchFolder();
  writeFileSync(join(folder, "ssh"), `#!/bin/sh\nls -l /proc/$$/fd/ >"${folder}/seen-$1"\nexit 1\n`, { mode: 0o755 });
  writeFileSync(join(folder, "config"), `ProxyCommand ${folder}/ssh proxy\n`);
  await runClient(
    holding(join(folder, "lock"), [200], `PATH=${folder}:$PATH`),
    `const { createSshEnv } = await import("@execenv/ssh");
     const { createDockerEnv } = await import("@execenv/docker");
     await createSshEnv({ host: "127.0.0.1", configFile: "${folder}/config", agent: false }).connect();
     await createDockerEnv({ container: "box", dockerHost: "ssh://127.0.0.1" }).connect();
     return null;`,
  );
  for (const name of ["seen-proxy", "seen--T"]) {
    expect(readFileSync(join(folder, name), "utf8")).toContain(" 2 -> ");
    expect(readFileSync(join(folder, name), "utf8")).not.toContain("/lock");
  }
});

test("no descriptor of the client's reaches a credential plugin, which may start a browser or an agent", async () => {
  const folder = scratchFolder();
  const exec = {
    apiVersion: "client.authentication.k8s.io/v1",
    command: "sh",
    args: ["-c", `ls -l /proc/$$/fd/ >${folder}/seen`],
  };
  const config = {
    "current-context": "c",
    contexts: [{ name: "c", context: { cluster: "c", user: "c" } }],
    // The plugin prints no credential, so nothing is dialled.
    clusters: [{ name: "c", cluster: { server: "https://127.0.0.1:1" } }],
    users: [{ name: "c", user: { exec } }],
  };
  writeFileSync(join(folder, "config"), JSON.stringify(config));
  const body = `const { createK8sEnv } = await import("@execenv/k8s");
    return (await createK8sEnv({ pod: "box", kubeconfig: "${folder}/config" }).connect()).error.reason;`;
  expect(await runClient(holding(join(folder, "lock"), [200]), body)).toBe("credential_plugin");
  expect(readFileSync(join(folder, "seen"), "utf8")).toContain(" 2 -> ");
  expect(readFileSync(join(folder, "seen"), "utf8")).not.toContain("/lock");
});

test("with such a descriptor, a program that is missing is still reported as that", async () => {
  const body = 'return (await createCommandEnv({ argv: ["no-such-program"] }).connect()).error.message;';
  expect(await runClient(holding(join(scratchFolder(), "lock"), [200]), body)).toContain("ENOENT");
});
