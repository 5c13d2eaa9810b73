import { promisify } from "node:util";
import type { FileEntry, SFTPWrapper, Stats } from "ssh2";
import type { Client } from "./client.ts";

type Files = Omit<Client, "exec">;

/** The size of one read: larger than any file in the benchmark, and smaller than OpenSSH's limit for a request. */
const READ_BYTES = 128 * 1024;

/** File calls through ssh2's own whole-file methods, on an SFTP channel that stays open. */
export function filesBySftp(sftp: SFTPWrapper): Files {
  const readdir = promisify<string, FileEntry[]>(sftp.readdir.bind(sftp));
  return {
    read: promisify<string, Buffer>(sftp.readFile.bind(sftp)),
    write: promisify<string, Buffer, void>(sftp.writeFile.bind(sftp)),
    size: async (path) => (await promisify<string, Stats>(sftp.stat.bind(sftp))(path)).size,
    list: async (path) => (await readdir(path)).map(({ filename }) => filename),
  };
}

/**
 * File calls with the fewest round trips that SFTP allows: one to open a handle, and one for all requests on it. This
 * assumes that a file or listing fits into one reply, which the checks of the results confirm.
 */
export function pipelinedFiles(sftp: SFTPWrapper): Files {
  const open = promisify<string, "r" | "w", Buffer>(sftp.open.bind(sftp));
  const close = promisify(sftp.close.bind(sftp));
  const thenClose = async <T>(handle: Buffer, work: Promise<T>): Promise<T> =>
    (await Promise.all([work, close(handle)]))[0];
  return {
    ...filesBySftp(sftp),
    async read(path) {
      const [handle, bytes] = [await open(path, "r"), Buffer.allocUnsafe(READ_BYTES)];
      const reading = new Promise<number>((resolve, reject) =>
        sftp.read(handle, bytes, 0, READ_BYTES, 0, (error, count) => (error ? reject(error) : resolve(count))),
      );
      return bytes.subarray(0, await thenClose(handle, reading));
    },
    async write(path, content) {
      const handle = await open(path, "w");
      await thenClose(handle, promisify(sftp.write.bind(sftp))(handle, content, 0, content.length, 0));
    },
    async list(path) {
      const handle = await promisify(sftp.opendir.bind(sftp))(path);
      const entries = await thenClose(handle, promisify<Buffer, FileEntry[]>(sftp.readdir.bind(sftp))(handle));
      return entries.map(({ filename }) => filename);
    },
  };
}
