// Runs a sequence of file calls through `node:fs`, to get the kernel's results. It uses only our encoding of names.
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { decodeName, encodeName } from "@execenv/core/adapter";
import { NEST } from "./paths.ts";

const SLASH = 0x2f;
const NOBODY = 65_534;
const CODES = {
  ENOENT: "not_found",
  EACCES: "permission_denied",
  EPERM: "permission_denied",
  ENOTDIR: "not_directory",
  EISDIR: "is_directory",
  EEXIST: "already_exists",
  ENOTEMPTY: "not_empty",
  ELOOP: "symlink_loop",
  EINVAL: "invalid",
};

/** Thrown for a call that the contract makes into more than one system call, or answers by a rule of its own. */
const NO_VERDICT = Symbol("no verdict");

const kindOf = (stats) => (stats.isDirectory() ? "directory" : stats.isSymbolicLink() ? "symlink" : "file");
const factsOf = (stats) => ({
  kind: kindOf(stats),
  mode: stats.mode & 0o7777,
  size: stats.isDirectory() ? 0 : stats.size,
});
const namesIn = (path) =>
  fs
    .readdirSync(path, "buffer")
    .sort((a, b) => Buffer.compare(a, b))
    .map(decodeName);
const within = (path, name) => Buffer.concat([path, encodeName(`/${name}`)]);

function attempt(call) {
  try {
    return call();
  } catch (error) {
    if (error === NO_VERDICT) throw error;
    return { error: CODES[error.code] ?? error.code };
  }
}

const writing = (write) => (path, content) => {
  // A write creates missing parents first.
  const { error } = attempt(() => fs.statSync(path));
  // With a final slash, open fails with EISDIR without looking at the path. The contract reports why the path is not a
  // directory.
  if (error === "symlink_loop" || error === "not_directory") return { error };
  if (error === "not_found") {
    const isPlainlyNew =
      attempt(() => fs.lstatSync(path))?.error === "not_found" && !/\/\.{0,2}$/.test(path.toString());
    if (!isPlainlyNew || !fs.existsSync(path.subarray(0, path.lastIndexOf("/")))) throw NO_VERDICT;
  }
  write(path, content);
};

function ownName(path) {
  if (/\/\.\.?\/*$/.test(path.toString())) throw NO_VERDICT;
  return path;
}

function rename(from, to) {
  const answer = attempt(() => fs.renameSync(from, to));
  const source = encodeName(decodeName(from).replace(/\/+$/, ""));
  // Kernels give different errors for renaming a file, written with a final slash, onto one of its parent folders.
  const isSlashed = from.at(-1) === SLASH || to.at(-1) === SLASH;
  if (answer?.error === "not_empty" && isSlashed && !fs.lstatSync(source).isDirectory()) throw NO_VERDICT;
  return answer;
}

const CALLS = {
  writeFile: writing(fs.writeFileSync),
  appendFile: writing(fs.appendFileSync),
  createDir: (path) => fs.mkdirSync(path),
  createSymlink: (target, path) => fs.symlinkSync(target, path),
  renameFile: (from, to) => rename(ownName(from), ownName(to)),
  // lstat would follow a link before a final slash.
  remove: (path) =>
    path.at(-1) === SLASH || fs.lstatSync(ownName(path)).isDirectory()
      ? fs.rmdirSync(ownName(path))
      : fs.unlinkSync(path),
  setMode: (path, mode) => fs.chmodSync(path, mode),
  // The contract opens only regular files, so it reports is_directory even where open would fail with EACCES.
  readTextFile: (path) => (fs.statSync(path).isDirectory() ? { error: "is_directory" } : fs.readFileSync(path, "utf8")),
  fileInfo: (path) => factsOf(fs.lstatSync(path)),
  listDir: (path) => namesIn(path).map((name) => ({ name, ...factsOf(fs.lstatSync(within(path, name))) })),
  readLink: (path) => decodeName(fs.readlinkSync(path, "buffer")),
  canonicalPath: (path) => (fs.statSync(path), decodeName(fs.realpathSync.native(path, "buffer"))),
};

/** A call's arguments, with each path put below `base` and then converted by `spell`. */
export function argumentsOf([method, ...given], base, spell = (path) => path) {
  const paths = { createSymlink: [1], renameFile: [0, 1] }[method] ?? [0];
  return given.map((value, at) =>
    paths.includes(at) ? spell(base + value) : method === "createSymlink" ? spell(value) : value,
  );
}

/** Describes a tree. Like `treeOf` on a lane, it records each entry's mode and then makes the entry readable. */
function describe(path, relative, into) {
  for (const name of namesIn(path)) {
    const [child, stats] = [within(path, name), fs.lstatSync(within(path, name))];
    const facts = factsOf(stats);
    if (facts.kind !== "symlink") fs.chmodSync(child, 0o700);
    const content =
      facts.kind === "directory" ? undefined : CALLS[facts.kind === "file" ? "readTextFile" : "readLink"](child);
    into[`${relative}/${name}`] = { ...facts, content };
    if (facts.kind === "directory") describe(child, `${relative}/${name}`, into);
  }
  return into;
}

/** Nothing else may run in this process meanwhile, since it changes the process's user. */
export function askKernel(operations, { isRoot, umask }) {
  const [ownUmask, ownUser] = [process.umask(umask), process.geteuid()];
  if (ownUser === 0 && !isRoot) process.seteuid(NOBODY);
  const top = fs.realpathSync(fs.mkdtempSync(`${tmpdir()}/execenv-kernel-`));
  try {
    fs.mkdirSync(`${top}/${NEST}`, { recursive: true });
    const judged = operations.flatMap((operation) => {
      try {
        const answer = attempt(() => CALLS[operation[0]](...argumentsOf(operation, `${top}/${NEST}`, encodeName)));
        return [{ operation, answer: typeof answer === "string" ? answer.replace(top, "") : answer }];
      } catch {
        return [];
      }
    });
    return { judged, tree: describe(Buffer.from(top), "", {}) };
  } finally {
    process.seteuid(ownUser);
    process.umask(ownUmask);
    fs.rmSync(top, { recursive: true });
  }
}
