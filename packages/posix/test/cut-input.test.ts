import { readFileSync } from "node:fs";
import { Writable } from "node:stream";
import { unwrap } from "@execenv/core";
import { describe, expect, test, vi } from "vitest";
import { envOnChannels, runOutside, spawnChannel } from "./own-transport.ts";
import { privateEnv, USERLANDS } from "./targets.ts";

/** A command that prints its pid and its command shell's, reads all of its stdin, and then creates the file `whole`. */
const READER = "read -r _ _ _ shell _ </proc/$PPID/stat; echo $$ $shell; cat >/dev/null; : >whole";
const STDIN_FUNCTIONS = readFileSync(new URL("../shell/commands/stdin.sh", import.meta.url), "utf8");
const INPUT = "a line\n".repeat(100_000);

describe.each(USERLANDS)("on %s", (userland) => {
  test.for(["TERM", "KILL"])(
    "a command whose shell got %s before the cut does not take its input so far for the whole",
    async (signal, context) => {
      const { target } = await privateEnv(context, { userland });
      // Mute the client, so that only the target can kill the command.
      let isMuted = false;
      const inputs = [];
      const open = async (argv) => {
        const channel = spawnChannel(target, argv);
        const stdin = channel.stdin.on("error", () => {});
        inputs.push(stdin);
        const write = (bytes, _encoding, done) => (isMuted ? done() : stdin.write(bytes, done));
        return { ...channel, stdin: new Writable({ write }) };
      };
      const env = envOnChannels(context, target, { open });
      context.onTestFinished(() => target.stop());

      const command = env.execStream(READER, { stdin: "pipe" });
      unwrap(await command.write("half"));
      const { value } = await command[Symbol.asyncIterator]().next();
      const [reader, shell] = String(Buffer.from(value.data)).split(" ").map(Number);
      isMuted = true;
      runOutside(target, `kill -${signal} ${shell}`);
      for (const input of inputs) input.end();

      await vi.waitFor(() => runOutside(target, `[ ! -e /proc/${reader}/fd/0 ]`), { timeout: 20_000 });
      expect(runOutside(target, `ls ${target.cwd}`)).toBe("");
    },
  );

  test("a command whose last piece of input is cut short does not take it for the whole", async (context) => {
    const { target } = await privateEnv(context, { userland });
    const open = async (argv) => {
      const channel = spawnChannel(target, argv);
      const stdin = channel.stdin.on("error", () => {});
      const write = (bytes, _encoding, done) =>
        bytes.length === INPUT.length ? stdin.end(bytes.subarray(1)) : stdin.write(bytes, done);
      return { ...channel, stdin: new Writable({ write }) };
    };
    const env = envOnChannels(context, target, { open });
    context.onTestFinished(() => target.stop());
    const { error } = await env.exec("cat >/dev/null; : >whole", { stdin: INPUT });
    expect([error?.code, runOutside(target, `ls ${target.cwd}`)]).toEqual(["transport_lost", ""]);
  });

  test("a command whose input's copying process is killed does not take its input so far for the whole", async (context) => {
    const { env, target } = await privateEnv(context, { userland });
    const killCopier = `for p in /proc/[0-9]*; do
      read -r name <$p/comm; case $name in dd | head) [ $p/fd/1 -ef /proc/$$/fd/0 ] && kill -9 \${p#/proc/} ;; esac; done`;
    const { error } = await env.exec(`read -r _; ${killCopier}; cat >/dev/null; : >whole`, { stdin: INPUT });
    expect([error?.code, runOutside(target, `ls ${target.cwd}`)]).toEqual(["transport_lost", ""]);
  });

  // Readers are found in the order of their pids as text, so a child, such as 100, can come before its command, 99.
  test("kill_pipe_readers tries every reader's process group before it kills any reader alone", async (context) => {
    const { target } = await privateEnv(context, { userland });
    const script = `${STDIN_FUNCTIONS}
      _has_proc=yes
      cd ${target.cwd}
      send_signal() { echo "$2" >>signalled; false; }
      { until [ -e ready ]; do sleep 0.02; done; kill_pipe_readers; } | sh -c 'sh -c ": >ready; cat; :"; :'
      cat signalled`;
    expect(runOutside(target, script)).toMatch(/^(-\d+\n){3,}\d+\n/);
  });

  test("kill_pipe_readers spares other users of its stdout if that is not a pipe", async (context) => {
    const { target } = await privateEnv(context, { userland });
    const bystander = "sleep 30 </dev/null >/dev/null 2>&1 & until [ /proc/$!/fd/1 -ef /dev/null ]; do :; done";
    const script = `${STDIN_FUNCTIONS}
      _has_proc=yes
      ${bystander}
      bystander=$!
      send_signal() { [ "$2" = "$bystander" ] && kill "-$1" "$2"; }
      (kill_pipe_readers >/dev/null 2>&1); kill $bystander; wait $bystander; echo $?`;
    expect(runOutside(target, script).trim()).toBe("143");
  });
});
