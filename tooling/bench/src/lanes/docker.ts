import { once } from "node:events";
import { posix } from "node:path";
import { Writable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { createDockerEnv } from "@execenv/docker";
import { labDocker } from "@execenv/lab";
import Docker, { type Container } from "dockerode";
import type { Benchmark } from "../benchmark.ts";
import { type Peer, sandboxBenchmarks } from "./sandbox.ts";

const TAR_BLOCK = 512;

function sdk(): Docker {
  const { dockerHost } = labDocker();
  if (!dockerHost.startsWith("unix://")) throw new Error("The Docker benchmarks need a daemon on a unix socket.");
  // Without a host of its own, dockerode would take one from DOCKER_HOST in place of the socket.
  return new Docker({ socketPath: dockerHost.slice("unix://".length), host: undefined, protocol: "http" });
}

function collector(chunks: Buffer[]): Writable {
  return new Writable({
    write(chunk: Buffer, _encoding, done) {
      chunks.push(chunk);
      done();
    },
  });
}

function peerOf(container: Container): Peer {
  return {
    async exec(argv, stdin) {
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
    },
    async read(path) {
      const archive = await buffer(await container.getArchive({ path }));
      return archive.subarray(TAR_BLOCK, TAR_BLOCK + Number.parseInt(archive.toString("ascii", 124, 135), 8));
    },
    write: (path, content) => container.putArchive(tarOf(posix.basename(path), content), { path: posix.dirname(path) }),
  };
}

/** An archive of one file, so that no library's packing counts against the peer. */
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

export const docker: Benchmark[] = sandboxBenchmarks({
  lane: "docker",
  calls: { exec: "dockerode's exec", read: "getArchive", write: "putArchive", create: "dockerode" },
  createEnv: () => createDockerEnv({ dockerHost: labDocker().dockerHost, image: labDocker().images.gnu }),
  peerOf: (handle) => peerOf(sdk().getContainer(handle.id as string)),
  async createBare() {
    const container = await sdk().createContainer({ Image: labDocker().images.gnu, Entrypoint: ["sleep", "600"] });
    await container.start();
    return { peer: peerOf(container), remove: () => container.remove({ force: true }) };
  },
});
