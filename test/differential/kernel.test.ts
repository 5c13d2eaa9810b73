import { unwrap } from "@execenv/core";
import { LANE_NAMES, needs } from "@execenv/lab";
import fc from "fast-check";
import { expect, test } from "vitest";
import { createLaneEnv } from "../conformance/lanes.ts";
import { run } from "../sessions/fixtures.ts";
import { argumentsOf, askKernel } from "./kernel.ts";
import { forAll, linkTarget, NAMES, NEST, name, path, sequencesOf } from "./paths.ts";

const QUICK_RUNS = 3;
const RUNS = Number(process.env.RUNS ?? QUICK_RUNS);

const QUESTIONS = ["readTextFile", "fileInfo", "listDir", "readLink", "canonicalPath"];
const METHODS = [
  ...QUESTIONS,
  "writeFile",
  "appendFile",
  "createDir",
  "createSymlink",
  "renameFile",
  "remove",
  "setMode",
];

const operation = fc.oneof(
  fc.tuple(fc.constantFrom("writeFile", "appendFile"), path, fc.constantFrom("", "x", "yy")),
  fc.tuple(fc.constant("createDir"), fc.oneof(name, path), fc.constant({ recursive: false })),
  fc.tuple(fc.constant("createSymlink"), linkTarget, fc.oneof(name, path)),
  fc.tuple(fc.constant("renameFile"), path, path),
  fc.tuple(
    fc.constant("renameFile"),
    name,
    fc.tuple(name, name).map((steps) => steps.join("/")),
  ),
  fc.tuple(fc.constant("remove"), path),
  fc.tuple(fc.constant("setMode"), path, fc.constantFrom(0, 0o100, 0o300, 0o400, 0o500, 0o600, 0o755, 0o1777)),
  { arbitrary: fc.tuple(fc.constantFrom(...QUESTIONS), path), weight: 2 },
);

/** Appended to each sequence: every read-only call on every top-level name. */
const SURVEY = QUESTIONS.flatMap((method) => NAMES.map((entry) => [method, entry]));
const sequences = sequencesOf(operation).map((operations) => [...operations, ...SURVEY]);

const factsOf = ({ kind, mode, size }) => ({ kind, mode, size: kind === "directory" ? 0 : size });

function answerOf({ ok, value, error }, top) {
  if (!ok) return { error: error.code };
  if (Array.isArray(value)) return value.map((info) => ({ name: info.name, ...factsOf(info) }));
  return typeof value === "string" ? value.replace(top, "") : value && factsOf(value);
}

/** Describes the tree. It repeats, making unreadable folders readable, until it has seen every entry. */
async function treeOf(env, top) {
  const tree = {};
  for (let isWhole = false; !isWhole; ) {
    const { entries, complete } = unwrap(await env.walk(top));
    isWhole = complete;
    for (const info of entries.filter((entry) => !(entry.path.slice(top.length) in tree))) {
      const needed = { directory: 0o700, file: 0o400, symlink: 0 }[info.kind];
      if ((info.mode & needed) !== needed) unwrap(await env.setMode(info.path, 0o700));
      const content =
        info.kind === "directory"
          ? undefined
          : unwrap(await env[info.kind === "file" ? "readTextFile" : "readLink"](info.path));
      tree[info.path.slice(top.length)] = { ...factsOf(info), content };
    }
  }
  return tree;
}

test("in the quick run, each kind of call both succeeds and fails", () => {
  const outcomes = fc
    .sample(sequences, { seed: 1, numRuns: QUICK_RUNS })
    .flatMap((operations) => askKernel(operations, { isRoot: false, umask: 0o22 }).judged)
    .map(({ operation: [method], answer }) => `${method} ${answer?.error ? "fails" : "succeeds"}`);
  expect(new Set(outcomes)).toEqual(new Set(METHODS.flatMap((method) => [`${method} fails`, `${method} succeeds`])));
});

test.for(LANE_NAMES)(
  "random file calls on %s have the kernel's answers, and leave its tree",
  { timeout: 60_000 * RUNS },
  async (lane, context) => {
    needs(context, lane);
    await using env = createLaneEnv(lane);
    const [uid, umask] = (await run(env, "id -u; umask")).split("\n");
    if (uid === "0") needs(context, "root");
    async function check(operations) {
      const { judged, tree } = askKernel(operations, { isRoot: uid === "0", umask: Number.parseInt(umask, 8) });
      const top = unwrap(await env.canonicalPath(unwrap(await env.createTempDir())));
      unwrap(await env.createDir(`${top}/${NEST}`));
      for (const { operation, answer } of judged) {
        const result = await env[operation[0]](...argumentsOf(operation, `${top}/${NEST}`));
        expect(answerOf(result, top), JSON.stringify(operation)).toEqual(answer);
      }
      expect(await treeOf(env, top)).toEqual(tree);
    }
    await forAll(sequences, check, RUNS);
  },
);

test.for(["dash-gnu", "busybox", "mksh-toybox"])(
  "on %s, a folder that can be read but not entered is listed only if it is empty",
  async (lane, context) => {
    needs(context, lane);
    await using env = createLaneEnv(lane);
    const top = unwrap(await env.createTempDir());
    await run(env, `cd ${top}; mkdir empty full shut; touch 'full/\n'; chmod 400 empty full; chmod 0 shut`);
    const answers = await Promise.all(["empty", "full", "shut"].map((name) => env.listDir(`${top}/${name}`)));
    expect(answers.map((answer) => answerOf(answer, top))).toEqual([
      [],
      { error: "permission_denied" },
      { error: "permission_denied" },
    ]);
  },
);
