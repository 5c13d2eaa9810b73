import { closeSync, existsSync, mkdirSync, openSync, realpathSync, renameSync, rmSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { checkPath, guardEnv } from "../src/index.ts";
import { plant, setUp } from "./fixtures.ts";

const SEED = Number(process.env.SEED ?? 1);
const RUNS = Number(process.env.RUNS ?? 60);
/** No path gets out of the test's folder: it has 4 steps up of its own, and one for each of the kernel's 40 links. */
const NEST = "n/".repeat(45);

const FOLDERS = ["ws", "ws/d", "ws/d/d", "ws/secret", "out", "out/d"];
const LINKS = FOLDERS.flatMap((folder) => ["a", "b"].map((name) => `${folder}/${name}`));

const name = fc.constantFrom("a", "a", "b", "b", "d", "d", "f", "new", "secret", ".");
const names = (maxLength) => fc.array(name, { minLength: 1, maxLength }).map((parts) => parts.join("/"));
const start = fc.constantFrom("", "", "", "../", "d/../", "a/../", "../out/", "../ws/", "$TOP/ws/", "$TOP/out/");
const target = fc.tuple(start, names(2), fc.constantFrom("", "", "", "/")).map((parts) => parts.join(""));
const links = fc.record(Object.fromEntries(LINKS.map((link) => [link, target.map((each) => `-> ${each}`)])), {
  requiredKeys: [],
});
const path = fc.array(fc.oneof({ arbitrary: name, weight: 6 }, fc.constant("..")), { minLength: 1, maxLength: 4 });
const paths = fc.array(
  path.map((parts) => parts.join("/")),
  { minLength: 25, maxLength: 25 },
);

function plantTree(top, tree) {
  mkdirSync(top, { recursive: true });
  plant(top, { ...Object.fromEntries(FOLDERS.map((folder) => [`${folder}/f`, folder])), ...tree });
}

/** What the kernel opens, or creates, for a path. It leaves the tree as it was. */
function kernelLanding(path) {
  const existed = existsSync(path);
  try {
    if (!existed) closeSync(openSync(path, "a"));
  } catch {
    return undefined;
  }
  const landing = realpathSync.native(path);
  if (!existed) rmSync(landing);
  return landing;
}

/** The same, with all that the policy forbids out of the way. */
function landingWithoutForbidden(top, path) {
  const forbidden = [`${top}/out`, `${top}/ws/secret`];
  for (const folder of forbidden) renameSync(folder, `${folder}-away`);
  const landing = kernelLanding(path);
  for (const folder of forbidden) renameSync(`${folder}-away`, folder);
  return landing;
}

test("in random trees of links, the verdict agrees with where the kernel lands", { timeout: 600_000 }, async () => {
  const { inner, top: base } = setUp();
  const seen = { allowed: 0, throughLinks: 0, forbidden: 0, byHop: 0 };
  let trees = 0;
  const property = fc.asyncProperty(links, paths, async (tree, spellings) => {
    const top = `${base}/${NEST}${trees++}`;
    plantTree(top, tree);
    const env = guardEnv(inner, { roots: [`${top}/ws`], deny: [`${top}/ws/secret`], commands: "deny" });
    const isPermitted = (place) => `${place}/`.startsWith(`${top}/ws/`) && !`${place}/`.startsWith(`${top}/ws/secret/`);
    for (const spelled of spellings.map((each) => `${top}/ws/${each}`)) {
      const { value: verdict, error } = await checkPath(env, spelled, { access: "write" });
      const landing = kernelLanding(spelled);
      if (landing === undefined) {
        if (verdict?.allowed) expect(isPermitted(verdict.landing) && !existsSync(spelled), spelled).toBe(true);
      } else if (!isPermitted(landing)) {
        expect(verdict?.allowed, `${spelled} ${error}`).toBe(false);
        seen.forbidden++;
      } else if (landingWithoutForbidden(top, spelled) !== landing) {
        expect(verdict?.allowed, `${spelled} ${error}`).toBe(false);
        seen.byHop++;
      } else if (verdict?.reason === "denied") {
        // It reads as the denied folder, although a `..` after a link takes the kernel elsewhere.
        expect(`${spelled} ${Object.values(tree).join(" ")}`).toMatch(/\.\.\/.*secret|secret.*\.\./);
      } else {
        expect(verdict ?? error, spelled).toMatchObject({ allowed: true, landing });
        seen[/\/[ab](\/|$)/.test(spelled.slice(top.length)) && !/\/[ab]$/.test(landing) ? "throughLinks" : "allowed"]++;
      }
    }
  });
  await fc.assert(property, { seed: SEED, numRuns: RUNS });
  expect(Math.min(...Object.values(seen)), JSON.stringify(seen)).toBeGreaterThan(0);
});

const operation = fc
  .tuple(path, path, fc.constantFrom("", "", "", "/"), fc.boolean())
  .chain(([first, second, end, flag]) => {
    const [one, other] = [first.join("/") + end, second.join("/")];
    return fc.constantFrom(
      ...["readTextFile", "fileInfo", "listDir", "walk", "exists", "readLink", "canonicalPath", "canonicalChain"].map(
        (method) => [method, one],
      ),
      ["writeFile", one, "x"],
      ["appendFile", one, "y"],
      ["setMode", one, 0o750],
      ["createDir", one, { recursive: flag }],
      ["remove", one, { recursive: flag, force: flag }],
      ["renameFile", one, other],
      ["createSymlink", "d", one],
    );
  });

test("in such trees, a call that is permitted does what it does unguarded", { timeout: 600_000 }, async () => {
  const { inner, top: base } = setUp();
  const guarded = guardEnv(inner, { roots: [base], deny: ["**/.never-used"], commands: "deny" });
  let trees = 0;
  const property = fc.asyncProperty(
    links,
    fc.array(operation, { minLength: 15, maxLength: 15 }),
    async (tree, operations) => {
      const twins = [guarded, inner].map((env) => ({ env, top: `${base}/${trees++}/${NEST}top` }));
      const comparable = (top, result) =>
        JSON.stringify(result.ok ? result.value : result.error.code, (key, value) =>
          key === "mtimeMs" || key === "size" ? undefined : value,
        )
          ?.replaceAll(top.slice(0, -`${NEST}top`.length), "")
          .replaceAll(NEST, "");
      for (const { top } of twins) plantTree(top, tree);
      for (const [method, ...args] of operations) {
        const run = async ({ env, top }) => {
          const isPath = (index) => method === "renameFile" || index === (method === "createSymlink" ? 1 : 0);
          const result = await env[method](
            ...args.map((arg, index) => (isPath(index) ? `${top}/ws/${arg as string}` : arg)),
          );
          return result.error?.reason === "unresolved" ? "unresolved" : comparable(top, result);
        };
        const answer = await run(twins[0]);
        // A cycle whose spelling grows ends its chain at the limit, which denies.
        if (answer !== "unresolved") expect(answer, JSON.stringify([method, ...args])).toBe(await run(twins[1]));
      }
      const [left, right] = await Promise.all(twins.map(async ({ top }) => comparable(top, await inner.walk(top))));
      expect(left).toBe(right);
    },
  );
  await fc.assert(property, { seed: SEED, numRuns: RUNS / 2 });
});
