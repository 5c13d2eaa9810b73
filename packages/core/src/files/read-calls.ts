import type { FileBackend } from "../contract/file-backend.ts";
import type { FileSystem } from "../contract/file-system.ts";
import { refine } from "../options/rule.ts";
import { rules } from "../options/rules.ts";
import { sortByPath } from "../paths/names.ts";
import { type LinkProbe, walkSymlinkChain } from "../paths/symlink-chain.ts";
import { bindFile } from "./bound-file.ts";
import type { ChangeCalls } from "./change-calls.ts";
import { fileErrorCode, fileFailure, isMissing, isPathError } from "./failures.ts";
import { type FileAccess, runFileCall } from "./file-call.ts";
import { MAX_READ_BYTES, rangeOf, rangeRules } from "./reading.ts";
import { plainBytes, toReadableStream } from "./streams.ts";

const folderName = refine(rules.path, (name) =>
  name.includes("/") ? "must be a folder's name, not a path" : undefined,
);
const walkRules = { maxDepth: rules.integer(0), maxEntries: rules.integer(0), skipDirs: rules.listOf(folderName) };

/** Creates the file calls that only read. */
export function createReadCalls(access: FileAccess): Omit<FileSystem, keyof ChangeCalls> {
  const simple =
    <T>(action: string, work: (files: FileBackend, path: string, abortSignal: AbortSignal | undefined) => Promise<T>) =>
    (path: string, abortSignal?: AbortSignal) =>
      runFileCall(access, { action, path, abortSignal }, (scope) => work(scope.files, scope.path, abortSignal));

  return {
    absolutePath: simple("resolve", (_files, path) => Promise.resolve(path)),
    fileInfo: simple("examine", (files, path, signal) => files.info(path, signal)),
    listDir: simple("list", async (files, path, signal) => sortByPath(await files.list(path, signal))),
    readLink: simple("read the link", (files, path, signal) => files.readLink(path, signal)),
    canonicalPath: simple("resolve", (files, path, signal) => files.canonicalPath(path, signal)),
    readBinaryFile: simple("read", async (files, path, signal) =>
      plainBytes(await files.read(path, MAX_READ_BYTES, signal)),
    ),

    readTextFile: simple("read", async (files, path, signal) => {
      const bytes = await files.read(path, MAX_READ_BYTES, signal);
      return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
    }),

    exists: simple("examine", (files, path, signal) =>
      files.info(path, signal).then(
        () => true,
        (thrown: unknown) => (isMissing(thrown) ? false : Promise.reject(thrown)),
      ),
    ),

    readStream: (path, options) =>
      runFileCall(
        access,
        { action: "read", path, options: [options, rangeRules] },
        async ({ files, path, abortSignal }) => {
          const chunks = await files.readStream(path, rangeOf(options), abortSignal);
          return toReadableStream(access.lifeCycle, chunks, path, abortSignal);
        },
        (stream) => stream.cancel(),
      ),

    openBound: (path, abortSignal) =>
      runFileCall(
        access,
        { action: "open", path, abortSignal },
        async ({ files, path }) => bindFile(access, await files.open(path, abortSignal)),
        (file) => file.close(),
      ),

    walk: (root, options) =>
      runFileCall(
        access,
        { action: "walk", path: root, options: [options, walkRules] },
        async ({ files, path, abortSignal }) => {
          const { maxDepth = Infinity, maxEntries = Infinity, skipDirs = [] } = options ?? {};
          if (maxDepth === 0) {
            if ((await files.info(path, abortSignal)).kind !== "directory") throw fileFailure("not_directory");
            return { entries: [], complete: true };
          }
          const { entries, complete } = await files.walk(path, { maxDepth, maxEntries, skipDirs }, abortSignal);
          return { entries: sortByPath(entries), complete };
        },
      ),

    canonicalChain: (path, abortSignal) =>
      runFileCall(access, { action: "follow", path, abortSignal }, ({ files, path, connection }) =>
        files.canonicalChain
          ? files.canonicalChain(path, abortSignal)
          : walkSymlinkChain(path, (hop) => probeLink(files, hop, abortSignal), connection.rules.style),
      ),
  };
}

async function probeLink(files: FileBackend, path: string, abortSignal: AbortSignal | undefined): Promise<LinkProbe> {
  try {
    return { target: await files.readLink(path, abortSignal) };
  } catch (thrown) {
    if (isMissing(thrown) || fileErrorCode(thrown) === "invalid") return "end";
    if (isPathError(thrown)) return "unreadable";
    throw thrown;
  }
}
