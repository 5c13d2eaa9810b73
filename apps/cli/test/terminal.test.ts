import { unwrap } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { labDocker, needs } from "@execenv/lab";
import { expect, onTestFinished, test, vi } from "vitest";
import { BIN, configOf, execenv, folderWith } from "./fixtures.ts";

/** Runs shell text in a real terminal. `see` waits for some output, and discards everything up to it. */
function inTerminal(text, { files, env: variables } = {}) {
  const env = createHostEnv({
    cwd: folderWith(files),
    env: { BIN, TERM: "xterm", EXECENV_CONFIG: null, ...variables },
  });
  onTestFinished(() => env.destroy());
  const running = env.execStream(text, { pty: { cols: 80, rows: 24 } });
  let screen = "";
  void (async () => {
    for await (const event of running) if (event.data) screen += Buffer.from(event.data).toString();
  })();
  const see = async (pattern) => {
    await vi.waitFor(() => expect(screen).toMatch(pattern), 30_000);
    const { index, 0: match } = pattern.exec(screen);
    const seen = screen.slice(0, index + match.length);
    screen = screen.slice(seen.length);
    return seen;
  };
  return { running, see, type: async (keys) => unwrap(await running.write(keys)) };
}

const RESTORED = 'before=$(stty -g); COMMAND; code=$?; [ "$(stty -g)" = "$before" ] && echo "restored $code"';

test("shell in docker runs an editor, passes Ctrl-C and resizes on, and restores the terminal with the exit code", async (context) => {
  needs(context, "own-docker");
  const { dockerHost, images } = labDocker();
  const command = RESTORED.replace("COMMAND", `$BIN shell --lane docker:${images.busybox} --env PS1=ready:`);
  const { running, see, type } = inTerminal(command, { env: { DOCKER_HOST: dockerHost } });
  await see(/ready:/);
  await type("vi note\r");
  await see(/note.*1\/1/);
  await type("itext\x1b");
  await see(/- note \[Modified\]/);
  await type(":wq\r");
  await see(/ready:/);
  await type("echo $TERM $(cat note); stty -opost; echo bare; stty opost; sh -c 'echo started; exec sleep 600'\r");
  await see(/xterm text\r\nbare\nstarted/);
  await type("\x03");
  await see(/ready:/);
  await type(`until [ "$(stty size)" = "40 132" ]; do sleep 0.05; done; exit 7\r`);
  unwrap(await running.resize({ cols: 132, rows: 40 }));
  await see(/restored 7/);
});

test("shell restores the terminal when it is itself ended", async () => {
  const command = RESTORED.replace(
    "COMMAND",
    () => `sh -c 'exec $BIN shell --env PID=$$ -- sh -c "kill \\$PID; sleep 600"'`,
  );
  expect(await inTerminal(command).see(/restored 143/)).toContain("\x1b[?25h");
});

test("shell without a terminal says what to use", async () => {
  expect(await execenv(["shell"])).toMatchObject({ code: 125, stderr: expect.stringContaining("use exec") });
});

test("long work shows progress on a terminal, which is erased before the output, and none elsewhere", async () => {
  const slow = (until) => configOf({ type: "host", options: { init: until } });
  const { see, type } = inTerminal("$BIN exec -- echo out </dev/null & read -r _; touch go; wait", {
    files: slow("until [ -e go ]; do sleep 0.02; done"),
  });
  await see(/\ds Opening a/);
  await type("\r");
  await see(/\r\x1b\[Kout\r\n/);
  expect(await execenv(["exec", "--", "echo", "out"], { files: slow("sleep 0.7") })).toMatchObject({
    stdout: "out\n",
    stderr: "",
  });
});
