import { unwrap } from "@execenv/core";
import { expect, test } from "vitest";
import { at, describeOnLab, foreignSandbox, gatewayFor, running, sandbox, stdoutOf } from "./fixtures.ts";

/** The stand-in has no sudo. This does what matters of it: it becomes root altogether. */
const SUDO = `as-root -e '$< = $> = 0; $ENV{PATH} = "/usr/bin"; ($_) = $ARGV[0] =~ /(.*)/; exec "/bin/sh", "-c", $_'`;

describeOnLab("inside a sandbox", () => {
  test("a kill and destroy also end what has become root, with TERM first", async (context) => {
    const foreign = await foreignSandbox(context);
    await foreign.commands.run("install -m 4755 /usr/bin/perl /usr/local/bin/as-root", { user: "root" });
    const { env, warnings } = sandbox(context, { sandboxId: foreign.sandboxId });
    const hasEnded = async (pid) => (await foreign.commands.run(`cat /proc/${pid}/comm || :`)).stdout === "";

    const stop = new AbortController();
    const stubborn = `trap "echo term" TERM; echo $$ $(id -u); for i in $(seq 60); do sleep 1; done`;
    const { error } = await env.exec(`${SUDO} '${stubborn}'`, {
      abortSignal: stop.signal,
      onStdout: () => stop.abort(),
    });
    expect(error).toMatchObject({ code: "aborted", message: "The call was aborted." });
    expect(error.partial.stdout).toMatch(/^\d+ 0\nterm\n$/);
    expect(await hasEnded(Number.parseInt(error.partial.stdout, 10))).toBe(true);

    const daemon = Number(await stdoutOf(env, `${SUDO} 'setsid sleep 60 >/dev/null 2>&1 & echo $!'`));
    expect(await hasEnded(daemon)).toBe(false);
    await env.destroy();
    expect([await hasEnded(daemon), warnings]).toEqual([true, []]);
  });

  test("more shells open after the template's folder has gone", async (context) => {
    const foreign = await foreignSandbox(context);
    const { env } = sandbox(context, { sandboxId: foreign.sandboxId });
    await running(env, "echo busy; sleep 60");
    expect(env.cwd).toBe("/home/user");
    await foreign.commands.run("mv /home/user /home/old", { user: "root", cwd: "/" });
    expect(await stdoutOf(env, "pwd", { cwd: "/tmp" })).toBe("/tmp\n");
    expect((await env.exec("pwd")).error).toMatchObject({ code: "spawn_error" });
  });

  test("destroy removes no file from a sandbox that it is about to kill", async (context) => {
    const gateway = await gatewayFor(context);
    const { env } = sandbox(context, at(gateway));
    unwrap(await env.createTempFile());
    gateway.requests.length = 0;
    await env.destroy();
    expect(gateway.requests.map(({ method, call }) => (method === "DELETE" ? method : call))).toEqual([
      "SendInput",
      "List",
      "DELETE",
    ]);
  });
});
