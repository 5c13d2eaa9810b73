import { labE2b, unavailable } from "@execenv/lab";
import { Sandbox } from "e2b";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { optionsOf, output, start, stateOf } from "./e2b-clients.ts";

const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 100 });

describe.skipIf(unavailable("e2b")).concurrent("envd", () => {
  let sandbox: Sandbox;
  beforeAll(async () => {
    sandbox = await Sandbox.create({ ...optionsOf(labE2b()), envs: { GIVEN: "yes" } });
  });
  afterAll(() => sandbox.kill());

  test("it needs the access token, except for its health", async () => {
    const headers = { "e2b-sandbox-id": sandbox.sandboxId, "e2b-sandbox-port": "49983" };
    const status = async (method, path) => (await fetch(labE2b().sandboxUrl + path, { method, headers })).status;
    const answers = [status("GET", "/health"), status("GET", "/files"), status("POST", "/process.Process/List")];
    expect(await Promise.all(answers)).toEqual([204, 401, 401]);
  });

  test("a command runs as the default user, at home, on pipes that are root's", async () => {
    const seen = await output(sandbox, "echo $USER $PWD $GIVEN; stat -Lc '%F %U' /dev/stderr");
    expect(seen).toBe("user /home/user yes\nfifo root\n");
    await expect(output(sandbox, "true", { cwd: "nope" })).rejects.toThrow("cwd '/home/user/nope' does not exist");
    await expect(output(sandbox, "true", { cwd: "/root" })).rejects.toThrow("permission denied");
    await expect(output(sandbox, "true", { user: "nobody" })).rejects.toThrow("invalid username");
  });

  test("a terminal is root's, takes only its own input, and outlives its client", async () => {
    let shown = "";
    const shell = await sandbox.pty.create({
      cols: 91,
      rows: 17,
      onData: (bytes) => void (shown += Buffer.from(bytes)),
    });
    const answers = async (line, wanted) => {
      await sandbox.pty.sendInput(shell.pid, Buffer.from(`${line}\n`));
      await expect.poll(() => shown, { timeout: 20_000 }).toContain(wanted);
    };
    await answers("echo $(stty size; stat -c %U $(tty))", "17 91 root");
    await sandbox.pty.resize(shell.pid, { cols: 40, rows: 9 });
    await answers("stty size", "9 40");
    await expect(sandbox.commands.sendStdin(shell.pid, "x")).rejects.toThrow("tty assigned");
    await expect(sandbox.commands.closeStdin(shell.pid)).rejects.toThrow("cannot close stdin");
    await shell.disconnect();
    expect(await sandbox.pty.kill(shell.pid)).toBe(true);
  });

  test("a signal reaches one pid, whose end then comes at once, as exit code -1", async () => {
    const command = await start(sandbox, "sleep 60 & echo $!; wait");
    const child = Number(await command.line());
    expect(await sandbox.commands.kill(child)).toBe(false);
    await sandbox.commands.kill(command.pid);
    expect((await command.next()).value).toMatchObject({ exitCode: -1, exited: false, status: "signal: killed" });
    expect(await stateOf(sandbox, child)).toMatch(/[RS]/);
  });

  test("the end event waits for the pipes, with keep-alives, while the process is a zombie", async () => {
    const command = await start(sandbox, "cat <&0 & exit 3", { headers: { "Keepalive-Ping-Interval": "1" } });
    expect((await command.next()).case).toBe("keepalive");
    await eventually(async () => expect(await stateOf(sandbox, command.pid)).toBe("Z"));
    await sandbox.commands.closeStdin(command.pid);
    const ended = await sandbox.commands.connect(command.pid);
    await expect(ended.wait()).rejects.toMatchObject({ exitCode: 3 });
    command.leave();
  });

  test("a disconnect kills nothing, and output is dropped until someone attaches", async () => {
    const command = await start(sandbox, "read; head -c 50M /dev/zero; echo; touch dropped; read; echo kept");
    command.leave();
    await sandbox.commands.sendStdin(command.pid, "\n");
    await eventually(async () => expect(await sandbox.files.exists("dropped")).toBe(true));
    const again = await sandbox.commands.connect(command.pid);
    await sandbox.commands.sendStdin(command.pid, "\n");
    expect((await again.wait()).stdout).toBe("kept\n");
  });

  test("a stream's timeout kills the process even after its client has left", async () => {
    const command = await start(sandbox, "sleep 60", { headers: { "Connect-Timeout-Ms": "2000" } });
    command.leave();
    const again = await sandbox.commands.connect(command.pid);
    await expect(again.wait()).rejects.toMatchObject({ exitCode: -1 });
  });

  test("a client that does not read holds up the process", async () => {
    const script = "cat /dev/zero & sleep 1; grep wchar /proc/$!/io >flood~; kill $!; mv flood~ flood";
    const command = await start(sandbox, script);
    const written = await eventually(() => sandbox.files.read("flood"));
    command.leave();
    expect(Number(/\d+/.exec(written)[0])).toBeLessThan(16 << 20);
  });

  test("input is answered once the pipe has taken it, and fails once no one can read it", async () => {
    const command = await start(sandbox, "head -c 1; until [ -e go ]; do sleep 0.1; done; exec <&-; sleep 60");
    const outcome = vi.fn();
    const sent = sandbox.commands.sendStdin(command.pid, "x".repeat(200_000)).then(outcome, outcome);
    expect(await command.line()).toBe("x");
    await sandbox.commands.list();
    expect(outcome).not.toHaveBeenCalled();
    await sandbox.files.write("go", "");
    await sent;
    expect(String(outcome.mock.calls[0])).toContain("broken pipe");
    command.leave();
  });

  test("streamed input arrives in order, and leaves stdin open", async () => {
    const command = await sandbox.commands.run("cat", { background: true, stdin: true });
    const { pid } = command;
    const data = ["a", "b"].map((text) => ({ data: { input: { stdin: btoa(text) } } }));
    const messages = [{ start: { process: { pid } } }, ...data].map((message) => JSON.stringify(message));
    const response = await fetch(`${labE2b().sandboxUrl}/process.Process/StreamInput`, {
      method: "POST",
      headers: {
        "content-type": "application/connect+json",
        "e2b-sandbox-id": sandbox.sandboxId,
        "e2b-sandbox-port": "49983",
        "x-access-token": sandbox.envdAccessToken,
      },
      body: messages.map((json) => `\0\0\0\0${String.fromCharCode(json.length)}${json}`).join(""),
    });
    expect(await response.text()).not.toContain("error");
    await sandbox.commands.sendStdin(pid, "c");
    await sandbox.commands.closeStdin(pid);
    expect((await command.wait()).stdout).toBe("abc");
  });

  test("a search by tag misses a process behind one with another tag", async () => {
    const commands = [await start(sandbox, "cat", { tag: "a" }), await start(sandbox, "cat", { tag: "b" })];
    const update = (value) => sandbox.commands.rpc.update({ process: { selector: { case: "tag", value } } });
    await update("a");
    await expect(update("b")).rejects.toThrow("process with tag b not found");
    expect((await sandbox.commands.list()).flatMap(({ tag }) => tag ?? [])).toEqual(["a", "b"]);
    for (const command of commands) command.leave();
  });

  test("an upload acts as root, in place, through a link that stays inside the sandbox", async () => {
    const before = await output(sandbox, "mkdir /d; echo old >/d/f; chmod 400 /d/f; ln -s /d/f /d/l; stat -c %i /d/f", {
      user: "root",
    });
    await sandbox.files.write("/d/l", new Blob(["new"]).stream(), { gzip: true });
    expect(await output(sandbox, "stat -c '%U %a %i' /d/f")).toBe(`user 400 ${before}`);
    expect(await sandbox.files.read("/d/l")).toBe("new");
    expect(await sandbox.files.getInfo("/d/l")).toMatchObject({ type: "file", size: 4, symlinkTarget: "/d/f" });
    await expect(sandbox.files.read("/d")).rejects.toThrow("is a directory");
  });

  test("files are written together, moved, listed and removed", async () => {
    await sandbox.files.write(["t/a/1", "t/b"].map((path) => ({ path, data: path })));
    await sandbox.files.rename("t/b", "t/c/2");
    expect(await sandbox.files.makeDir("t/c")).toBe(false);
    expect((await sandbox.files.list("t", { depth: 2 })).map(({ name }) => name)).toEqual(["a", "1", "c", "2"]);
    await sandbox.files.remove("t");
    await expect(sandbox.files.read("t/a/1")).rejects.toThrow("does not exist");
  });
});
