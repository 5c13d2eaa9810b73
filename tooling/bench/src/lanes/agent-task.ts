import { deepEqual, equal, ok } from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { fileURLToPath } from "node:url";
import { type Trial, trial } from "../compare.ts";
import type { Client } from "./client.ts";

/** The tree that the agent works on. */
export const SOURCE: string = fileURLToPath(new URL("../../../../packages/core/src", import.meta.url));

export const ROUNDS = 20;
export const CALLS_PER_ROUND = 10;
export const COMMANDS_PER_ROUND = 2;

/**
 * An agent's calls on a copy of `SOURCE` at `root`, in order. In each round it lists a folder, searches, reads, edits a
 * file, adds one and checks its work. Each answer is compared with a model of the tree.
 */
export function agentTask(client: Client, root: string): Trial[] {
  const entries = readdirSync(SOURCE, { recursive: true, encoding: "utf8" }).sort();
  const sources = entries.filter((path) => path.endsWith(".ts"));
  const files = new Map(sources.map((path) => [path, readFileSync(`${SOURCE}/${path}`, "utf8")]));
  const textOf = (path: string): string => files.get(path) ?? "";
  const linesOf = (text: string): string[] => text.split("\n").slice(0, -1);

  const read = (path: string): Trial =>
    trial(
      () => client.read(`${root}/${path}`),
      (bytes) => equal(Buffer.from(bytes).toString(), textOf(path)),
    );
  const write = (path: string, text: () => string): Trial =>
    trial(
      () => client.write(`${root}/${path}`, Buffer.from(text())),
      () => {
        if (!files.has(path)) entries.push(path);
        files.set(path, text());
      },
    );
  const run = (command: string, expected: () => string[]): Trial =>
    trial(
      () => client.exec(`cd ${root} && ${command}`),
      ({ exitCode, stdout, stderr }) =>
        deepEqual([exitCode, linesOf(stdout).sort(), stderr], [0, expected().sort(), ""]),
    );

  return Array.from({ length: ROUNDS }, (_, round) => {
    const at = Math.floor((round * sources.length) / ROUNDS);
    const [path = "", neighbour = ""] = [0, 1].map((offset) => sources[(at + offset) % sources.length]);
    const [folder, added] = [posix.dirname(path), path.replace(/\.ts$/, ".test.ts")];
    const word = /\w{8,}/.exec(textOf(path).replace(/^import[^;]*;/gm, ""))?.[0];
    ok(word, `${path} has no word to search for.`);
    const namesInFolder = () =>
      entries.filter((entry) => posix.dirname(entry) === folder).map((entry) => posix.basename(entry));
    return [
      trial(
        () => client.list(posix.join(root, folder)),
        (names) => deepEqual(names.sort(), namesInFolder().sort()),
      ),
      run(`grep -rlF ${word} .`, () =>
        [...files].filter(([, text]) => text.includes(word)).map(([name]) => `./${name}`),
      ),
      trial(
        () => client.size(`${root}/${path}`),
        (size) => equal(size, Buffer.byteLength(textOf(path))),
      ),
      read(path),
      read(neighbour),
      read("index.ts"),
      write(path, () => `${textOf(path)}// Edited in round ${round}.\n`),
      write(added, () => `import "./${posix.basename(path)}";\n\ntest("${word} is kept", () => {});\n`),
      read(added),
      run(`cat ${path} ${added}`, () => linesOf(textOf(path) + textOf(added))),
    ];
  }).flat();
}
