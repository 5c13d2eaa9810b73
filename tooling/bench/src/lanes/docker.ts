import { once } from "node:events";
import { Agent, type IncomingMessage } from "node:http";
import { posix } from "node:path";
import { Writable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { unwrap } from "@execenv/core";
import { createDockerEnv } from "@execenv/docker";
import { labDocker } from "@execenv/lab";
import Docker, { type Container } from "dockerode";
import type { SandboxKind } from "../benchmarks/creation.ts";
import { type Client, clientByExec, type Exec } from "./client.ts";
import type { Lane } from "./lane.ts";

const TAR_BLOCK = 512;

function socketPath(): string {
  const { dockerHost } = labDocker();
  if (!dockerHost.startsWith("unix://")) throw new Error("The Docker benchmarks need a daemon on a unix socket.");
  return dockerHost.slice("unix://".length);
}

/** A dockerode client that connects to the daemon's socket, or to a proxy's port. */
function sdk(port?: number, agent?: Agent): Docker {
  // Without a host of its own, dockerode would take one from DOCKER_HOST in place of the socket.
  const address = port
    ? { socketPath: undefined, host: "127.0.0.1", port }
    : { socketPath: socketPath(), host: undefined };
  return new Docker({ ...address, protocol: "http", ...(agent && { agent }) });
}

function collector(chunks: Buffer[]): Writable {
  return new Writable({
    write(chunk: Buffer, _encoding, done) {
      chunks.push(chunk);
      done();
    },
  });
}

function execIn(container: Container): Exec {
  return async (argv, stdin) => {
    const AttachStdin = stdin !== undefined;
    const exec = await container.exec({ Cmd: argv, AttachStdin, AttachStdout: true, AttachStderr: true });
    const connection = await exec.start({ hijack: true, stdin: AttachStdin });
    const [stdout, stderr]: [Buffer[], Buffer[]] = [[], []];
    container.modem.demuxStream(connection, collector(stdout), collector(stderr));
    if (stdin) connection.end(stdin);
    await once(connection, "end");
    connection.destroy();
    const { ExitCode: exitCode } = await exec.inspect();
    return { exitCode, stdout: Buffer.concat(stdout), stderr: Buffer.concat(stderr) };
  };
}

function clientByArchives(container: Container): Client {
  return {
    ...clientByExec(execIn(container)),
    async size(path) {
      const { headers } = ((await container.infoArchive({ path })) as IncomingMessage).resume();
      const stat = Buffer.from(String(headers["x-docker-container-path-stat"]), "base64");
      return (JSON.parse(stat.toString()) as { size: number }).size;
    },
    async read(path) {
      const archive = await buffer(await container.getArchive({ path }));
      return archive.subarray(TAR_BLOCK, TAR_BLOCK + Number.parseInt(archive.toString("ascii", 124, 135), 8));
    },
    write: (path, content) => container.putArchive(tarOf(posix.basename(path), content), { path: posix.dirname(path) }),
  };
}

/** Builds a tar archive of one file by hand, so that a slow tar library does not count against the peer. */
function tarOf(name: string, content: Buffer): Buffer {
  const archive = Buffer.alloc((Math.ceil(content.length / TAR_BLOCK) + 3) * TAR_BLOCK);
  archive.write(name);
  archive.write("0000644", 100);
  archive.write(content.length.toString(8).padStart(11, "0"), 124);
  archive.write("        0", 148);
  const checksum = archive.subarray(0, TAR_BLOCK).reduce((sum, byte) => sum + byte);
  archive.write(`${checksum.toString(8).padStart(6, "0")}\0`, 148);
  content.copy(archive, TAR_BLOCK);
  return archive;
}

export const docker: Lane = {
  name: "docker",
  async open(rig, route) {
    const port = route === "delayed" ? await rig.behindDelay(socketPath()) : undefined;
    const dockerHost = port ? `tcp://127.0.0.1:${port}` : labDocker().dockerHost;
    const env = await rig.connected(createDockerEnv({ dockerHost, image: labDocker().images.gnu }));
    const id = unwrap(await env.connect()).id as string;
    const agent = new Agent({ keepAlive: true, noDelay: true });
    rig.own(agent, () => agent.destroy());
    return {
      env,
      usual: { name: "dockerode, an exec a call", client: clientByExec(execIn(sdk(port).getContainer(id))) },
      tuned: { name: "dockerode, archives", client: clientByArchives(sdk(port, agent).getContainer(id)) },
    };
  },
};

export const containers: SandboxKind = {
  lane: "docker",
  peer: "dockerode",
  createEnv: () => createDockerEnv({ dockerHost: labDocker().dockerHost, image: labDocker().images.gnu }),
  async createBare() {
    const container = await sdk().createContainer({ Image: labDocker().images.gnu, Entrypoint: ["sleep", "600"] });
    await container.start();
    return { exec: execIn(container), remove: () => container.remove({ force: true }) };
  },
};
