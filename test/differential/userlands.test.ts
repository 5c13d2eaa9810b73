import { unwrap } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { labLanes, needs } from "@execenv/lab";
import { createCommandEnv } from "@execenv/posix";
import fc from "fast-check";
import { expect, test } from "vitest";
import { forAll, linkTarget, NEST, name, path, RUNS, sequencesOf } from "./paths.ts";

const operation = fc.oneof(
  fc.tuple(fc.constantFrom("writeFile", "appendFile"), path, fc.constantFrom("", "x", "yy")),
  fc.tuple(fc.constant("createDir"), path, fc.record({ recursive: fc.boolean() })),
  fc.tuple(fc.constant("createSymlink"), linkTarget, path),
  fc.tuple(fc.constant("createSymlink"), linkTarget, name),
  fc.tuple(fc.constant("renameFile"), path, path),
  fc.tuple(fc.constant("remove"), path, fc.record({ recursive: fc.boolean(), force: fc.boolean() })),
  fc.tuple(fc.constant("setMode"), path, fc.constantFrom(0o700, 0o755, 0o1777)),
  fc.tuple(fc.constantFrom("readTextFile", "fileInfo", "listDir", "exists", "readLink", "canonicalPath"), path),
  fc.tuple(fc.constant("canonicalChain"), path),
);

/** Each operation's result and the final tree, without the details that differ between machines. */
async function outcomes(env, operations, files = env) {
  const top = unwrap(await env.canonicalPath(unwrap(await env.createTempDir())));
  const base = `${String(top)}/${NEST}`;
  const comparable = (result) =>
    JSON.stringify(result.ok ? result.value : result.error.code, function (key, value) {
      if (key === "mtimeMs" || (key === "size" && this.kind === "directory")) return undefined;
      return typeof value === "string" ? value.replace(top, "").replace(NEST, "") : value;
    });
  unwrap(await env.createDir(base));
  const answers = [];
  for (const [method, first, ...rest] of operations) {
    const args = [method === "createSymlink" ? first : base + first, ...rest];
    if (method === "createSymlink" || method === "renameFile") args[1] = base + args[1];
    answers.push(`${JSON.stringify([method, first, ...rest])}: ${comparable(await files[method](...args))}`);
  }
  const { entries } = unwrap(await env.walk(top));
  const tree = entries.filter((entry) => entry.name !== "n").map((entry) => comparable({ ok: true, value: entry }));
  return { answers, tree };
}

// The host resolves a chain of symbolic links with walkSymlinkChain and the engine with a script, so this also checks
// that the two agree.
test.concurrent.for(["dash-gnu", "busybox", "mksh-toybox", "bash-no-setsid"])(
  "random file calls have the same outcomes on %s as on the host, also without symlinks",
  { timeout: 20_000 * RUNS },
  async (lane, context) => {
    needs(context, lane);
    await using host = createHostEnv();
    await using engine = createCommandEnv(labLanes()[lane].options);
    await forAll(sequencesOf(operation), async (operations) => {
      const [expected, actual] = await Promise.all([outcomes(host, operations), outcomes(engine, operations)]);
      expect(actual).toEqual(expected);
      const [expectedPinned, actualPinned] = await Promise.all(
        [host, engine].map((env) => outcomes(env, operations, env.withoutSymlinks())),
      );
      expect(actualPinned).toEqual(expectedPinned);
    });
  },
);

test("where there is no link, calls without symlinks have the kernel's outcomes", {
  timeout: 20_000 * RUNS,
}, async () => {
  await using host = createHostEnv();
  await forAll(
    sequencesOf(operation).map((operations) => operations.filter(([method]) => method !== "createSymlink")),
    async (operations) => {
      expect(await outcomes(host, operations, host.withoutSymlinks())).toEqual(await outcomes(host, operations));
    },
  );
});
