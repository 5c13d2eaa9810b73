import { execFile } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { encodePacket, packetsOf } from "../src/adb/device/packets.ts";
import { AdbStream } from "../src/adb/device/stream.ts";
import { labAdb, labLanes, startAdb, unavailable } from "../src/index.ts";

const obstacle = unavailable("adb");

describe.skipIf(obstacle)("the real adb command, on a stand-in device", () => {
  let adb;
  beforeAll(async () => {
    adb = await startAdb({ devices: [{}, { shellV2: false }, { selinux: "permissive" }] });
  });
  afterAll(() => adb?.stop());

  function start(index, command, flags = []) {
    const [program, ...args] = [...adb.argv(), "-s", adb.devices[index].serial, "shell", ...flags, command];
    let child;
    const result = new Promise((resolve) => {
      const env = { HOME: adb.outside("/.lab") };
      child = execFile(program, args, { env }, (_error, stdout, stderr) =>
        resolve({ status: child.exitCode, stdout, stderr }),
      );
    });
    return { child, result };
  }
  function shell(index, command, input = "") {
    const { child, result } = start(index, command);
    child.stdin.on("error", () => {}).end(input);
    return result;
  }
  const inTemp = (name) => adb.outside(`/data/local/tmp/${name}`);
  const appears = (name) => vi.waitUntil(() => existsSync(inTemp(name)), { timeout: 20_000 });

  test("the shared lane names its own server, which listens on loopback alone", () => {
    const { server, serial, cwd, port } = labAdb();
    expect(labLanes().adb).toEqual({ type: "adb", options: { server, serial, cwd } });
    const hex = port.toString(16).toUpperCase().padStart(4, "0");
    const table = ["tcp", "tcp6"].map((name) => `/proc/net/${name}`).filter((path) => existsSync(path));
    const listening = table.flatMap((path) => readFileSync(path, "utf8").match(`\\w+:${hex}(?= \\w+:0000 0A)`) ?? []);
    expect(listening).toEqual([`0100007F:${hex}`]);
  });

  test("it is laid out like Android, with adbd's user, variables and umask", async () => {
    const facts =
      'echo "$0 $(id -un) $PWD $HOME $TMPDIR $TERM $(umask)"; ls -d /tmp /home /dev/shm /usr/bin 2>/dev/null';
    const { stdout, stderr } = await shell(0, `${facts}; touch /f $TMPDIR/f; ls /data`);
    expect(stdout).toBe("/system/bin/sh shell / / /data/local/tmp dumb 000\n");
    expect(stderr).toMatch(/^.*'\/f': Read-only file system\n.*Permission denied\n$/);
  });

  test("a terminal merges stderr, and ignores the end of input", async () => {
    const command = "test -t 0 && echo err >&2; timeout --foreground 0.2 cat </dev/tty; exit $?";
    const { child, result } = start(0, command, ["-tt"]);
    child.stdin.end();
    expect(await result).toEqual({ status: 124, stdout: "err\r\n", stderr: "" });
  });

  test("FIFOs and hard links are denied unless it is permissive", async () => {
    const command = "cd $TMPDIR; : >old; mkfifo fifo; ln old new";
    expect((await shell(0, command)).stderr.match(/Permission denied/g)).toHaveLength(2);
    expect(await shell(2, command)).toEqual({ status: 0, stdout: "", stderr: "" });
  });

  test("stdin and stdout are one socket, and input arrives whole", async () => {
    const { stdout } = await shell(
      0,
      "[ -S /dev/fd/0 ] && [ /dev/fd/0 -ef /dev/fd/1 ] && wc -c",
      "x".repeat(3_000_000),
    );
    expect(stdout).toBe("3000000\n");
  });

  test("the status waits for children that hold the output, and a signal adds 128", async () => {
    const result = await shell(0, "(sleep 0.3; echo late >&2) & echo early; kill -9 $$");
    expect(result).toEqual({ status: 137, stdout: "early\n", stderr: "late\n" });
  });

  test("without shell v2, stderr is merged and the status is lost", async () => {
    expect(await shell(1, "echo said >&2; exit 3")).toEqual({ status: 0, stdout: "said\n", stderr: "" });
  });

  test("a stream that closes sends SIGHUP to its one process", async () => {
    const child = "(until [ -e go ]; do sleep 0.05; done; : >survived) &";
    const running = start(0, `cd $TMPDIR; trap ': >hung-up' HUP; ${child} : >running; wait`);
    await appears("running");
    running.child.kill();
    await appears("hung-up");
    writeFileSync(inTemp("go"), "");
    await appears("survived");
  });

  test("output flows while stdin is full", async () => {
    const result = await shell(0, "sleep 0.3; head -c 600000 /dev/zero; cat >/dev/null; exit 4", "x".repeat(8_000_000));
    expect([result.status, result.stdout.length]).toEqual([4, 600_000]);
  });

  test("a packet above the device's limit ends the connection", async () => {
    const socket = connect(Number(adb.devices[1].serial.split(":")[1]), "127.0.0.1").on("error", () => {});
    socket.write(encodePacket({ command: "CNXN", arg0: 0x01000000, arg1: 4096 }, true));
    const limits: number[] = [];
    for await (const { arg1: limit } of packetsOf(socket, 4096)) {
      limits.push(limit);
      socket.write(
        encodePacket({ command: "OPEN", arg0: 1, arg1: 0, data: Buffer.alloc(limit + 1) }, true).subarray(0, 24),
      );
    }
    expect(limits).toEqual([4096]);
  });
});

test("a stream has one WRTE in flight each way", async () => {
  const sent: string[] = [];
  const stream = new AdbStream((command, data) => sent.push(`${command}${data?.toString() ?? ""}`), 4);
  stream.write("abcdef");
  stream.onWrite(Buffer.alloc(1024 * 1024));
  await nextTurn();
  expect(sent).toEqual(["WRTEabcd"]);
  stream.onOkay();
  stream.read();
  expect(sent).toEqual(["WRTEabcd", "WRTEef", "OKAY"]);
});
