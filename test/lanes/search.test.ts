import { unwrap, wrapEnv } from "@execenv/core";
import { guardEnv } from "@execenv/guard";
import { createHostEnv } from "@execenv/host";
import { needs } from "@execenv/lab";
import { copyTree, glob, grep, walkTree } from "@execenv/workspace";
import { afterAll, test } from "vitest";
import { createLaneEnv } from "../conformance/lanes.ts";
import { file, folder, link, plant, scratch } from "../copy/trees.ts";

const host = createHostEnv({});
afterAll(() => host.destroy());

const TEXT = "first\r\nÉcole: ]^- 42\n\n\tlast hit";
const TREE = {
  ".gitignore": file("*.log\n"),
  "a.log": file(TEXT),
  "-d é": folder(),
  "-d é/plain.txt": file(TEXT),
  "-d é/*": file(`\ufeffhit\n${"x".repeat(70_000)}hit\n`),
  binary: file("hit\n\0"),
  latin: file(Buffer.from("caf\xe9 hit\n", "latin1")),
  loop: link("."),
  linked: link("latin"),
};
const SEARCHES = [
  ["hit$", { context: 1 }],
  ["école", { ignoreCase: true }],
  ["[\\]^-]{3} \\d+\\b"],
  ["^hit|first$", { maxMatches: 2 }],
  ["caf. hit"],
];

const relative = (items) => items.map((item) => ({ ...item, path: undefined, size: undefined }));

async function answersOf(env, root) {
  const greps = SEARCHES.map(async ([pattern, options]) => {
    const result = unwrap(await grep(env, pattern, { ...options, root }));
    return { ...result, matches: relative(result.matches) };
  });
  const { entries, ...coverage } = unwrap(await glob(env, "**/*", { root }));
  return { greps: await Promise.all(greps), glob: { ...coverage, entries: relative(entries) } };
}

function open(lane, context) {
  needs(context, lane);
  return createLaneEnv(lane);
}

test.concurrent.for(["ssh", "dash-gnu", "busybox", "mksh-toybox", "docker-busybox", "k8s", "e2b", "adb", "device"])(
  "%s answers searches as the host does, and sends no file but .gitignore",
  async (lane, context) => {
    await using env = open(lane, context);
    const [source, there] = [plant(scratch(context), TREE), unwrap(await env.createTempDir())];
    unwrap(await copyTree(host, source, env, there));
    const read = new Set();
    const readBinaryFile = (path, signal) => (read.add(path.split("/").at(-1)), env.readBinaryFile(path, signal));

    const expected = await answersOf(host, source);
    context.expect(expected.greps.map(({ matches }) => matches.length)).toEqual([4, 1, 1, 2, 1]);
    context.expect(await answersOf(wrapEnv(env, { readBinaryFile }, { unlisted: "forward" }), there)).toEqual(expected);
    context.expect([...read]).toEqual([".gitignore"]);
  },
);

// The user of these lanes is not root, so file permissions apply.
test.concurrent.for(["dash-gnu", "busybox", "mksh-toybox"])(
  "on %s, what cannot be read is reported, and the rest is found",
  async (lane, context) => {
    await using env = open(lane, context);
    const root = unwrap(await env.createTempDir());
    const tree = "mkdir -p a/closed a/blind z; for f in a/closed/f a/blind/f a/f secret z/f; do echo hit >$f; done";
    unwrap(await env.exec(`${tree}; chmod 0 a/closed secret; chmod 400 a/blind`, { cwd: root }));
    const denied = (...paths) => paths.map((relativePath) => ({ relativePath, code: "permission_denied" }));
    const [walked, found] = [await walkTree(env, root), await grep(env, "hit", { root })];
    await env.exec(["chmod", "-R", "u+rwx", root]);

    context.expect(unwrap(walked)).toMatchObject({ complete: false, unreadable: denied("a/blind", "a/closed") });
    context.expect(unwrap(found)).toMatchObject({
      complete: false,
      unreadable: denied("a/blind", "a/closed", "secret"),
      matches: [{ relativePath: "a/f" }, { relativePath: "z/f" }],
    });
  },
);

test.for(["allow", "deny"])(
  "under a guard with commands: %s, searches leave denied entries out",
  async (commands, context) => {
    const top = plant(scratch(context), {
      out: file("hit"),
      ws: folder(),
      "ws/.env": file("hit"),
      "ws/f": file("hit"),
      "ws/keys": folder(),
      "ws/keys/id": file("hit"),
      "ws/up": link(".."),
    });
    const root = `${top}/ws`;
    const env = guardEnv(host, { roots: [root], deny: ["**/.env", `${root}/keys`], commands });
    const { expect } = context;
    expect(unwrap(await grep(env, "hit", { root }))).toMatchObject({
      complete: true,
      matches: [{ relativePath: "f" }],
    });
    expect(unwrap(await glob(env, "**", { root })).entries.map(({ name }) => name)).toEqual(["f", "up"]);
    for (const denied of ["up", "keys", ".env"])
      expect(await grep(env, "hit", { root: `${root}/${denied}` })).toMatchObject({ error: { code: "policy_denied" } });
  },
);

test("a guard that hides .git does not hide the .gitignore above a search's root", async (context) => {
  const tree = { ".git": folder(), ".gitignore": file("*.key\n"), src: folder(), "src/a.key": file(), "src/b": file() };
  const top = plant(scratch(context), tree);
  const env = guardEnv(host, { roots: [top], deny: ["**/.git"], commands: "deny" });
  context.expect(unwrap(await glob(env, "*", { root: `${top}/src` })).entries).toMatchObject([{ name: "b" }]);
});
