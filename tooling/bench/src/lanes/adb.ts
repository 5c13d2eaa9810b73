import { once } from "node:events";
import { connect } from "node:net";
import { Duplex } from "node:stream";
import { buffer } from "node:stream/consumers";
import { createAdbEnv } from "@execenv/adb";
import { startAdb } from "@execenv/lab";
import { AdbServerClient } from "@yume-chan/adb";
import { execa } from "execa";
import { clientByExec, type Exec } from "./client.ts";
import type { Lane } from "./lane.ts";

/** The device runs its request in a shell, so shell text needs no second one. */
function requestOf(argv: string[]): string {
  return (argv[0] === "sh" ? argv.slice(2) : argv).join(" ");
}

function execByProgram([program = "", ...flags]: string[], serial: string, home: string): Exec {
  return async (argv, input) => {
    const args = [...flags, "-s", serial, "shell", ...(input ? [] : ["-n"]), requestOf(argv)];
    const { exitCode, stdout, stderr } = await execa(program, args, {
      ...(input ? { input } : { stdin: "ignore" }),
      encoding: "buffer",
      stripFinalNewline: false,
      extendEnv: false,
      env: { HOME: home },
    });
    return { exitCode, stdout: Buffer.from(stdout), stderr: Buffer.from(stderr) };
  };
}

async function execByLibrary(port: number, serial: string): Promise<Exec> {
  const connector = {
    async connect() {
      const socket = connect({ host: "127.0.0.1", port, noDelay: true });
      await once(socket, "connect");
      const closed = new Promise((resolve) => socket.once("close", resolve));
      return { ...Duplex.toWeb(socket), closed, close: () => void socket.end() };
    },
  };
  // The library declares Web streams of its own, which are Node's at run time. No tunnel is asked for.
  const server = new AdbServerClient(connector as unknown as AdbServerClient.ServerConnector);
  const shell = (await server.createAdb({ serial })).subprocess.shellProtocol;
  if (!shell) throw new Error("The device lacks shell v2.");
  return async (argv, input) => {
    const running = await shell.spawn([requestOf(argv)]);
    const feed = async (bytes: Buffer): Promise<void> => {
      const writer = running.stdin.getWriter();
      await writer.write(bytes);
      await writer.close();
    };
    const [exitCode, stdout, stderr] = await Promise.all([
      running.exited,
      buffer(running.stdout),
      buffer(running.stderr),
      input && feed(input),
    ]);
    return { exitCode, stdout, stderr };
  };
}

/** The stand-in has no sync service, so the peers move files with `cat`. */
export const adb: Lane = {
  name: "adb",
  async open(rig, route) {
    const server = await startAdb();
    rig.own(server, () => server.stop());
    const port = await rig.portBy(route, server.port);
    const serial = server.devices[0]?.serial ?? "";
    return {
      env: await rig.connected(createAdbEnv({ server: `tcp:127.0.0.1:${port}`, serial })),
      usual: {
        name: "adb shell, spawned",
        client: clientByExec(execByProgram(server.argv(port), serial, rig.scratch())),
      },
      tuned: { name: "@yume-chan/adb", client: clientByExec(await execByLibrary(port, serial)) },
    };
  },
};
