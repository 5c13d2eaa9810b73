import assert from "node:assert/strict";
import { decodeName } from "@execenv/core/adapter";
import { type Case, clause } from "../../kit/case.ts";
import { Skip } from "../../kit/context.ts";
import { INVALID_UTF8, TRICKY_TEXTS } from "../../kit/data.ts";
import { fails, forEach, gives, must } from "../../kit/expect.ts";
import { lookupCalls, namesOf, pathsOf } from "../../kit/file-calls.ts";
import type { Fixture } from "../../kit/fixture.ts";
import { printBytes } from "../../kit/shell-text.ts";
import { requireRawNames } from "../../kit/target.ts";

/** Uses a name for a folder, a file and a symbolic link, and checks that every file call preserves it. */
async function roundTrip(ctx: Fixture, name: string): Promise<void> {
  const { env, at, dir } = ctx;
  const [folder, file] = [at(name), at(`${name}/${name}`)];
  await must(env.writeFile(file, "text"));
  // Check with a name built from raw bytes, so that an env that alters names consistently is still caught.
  await ctx.prints(`name=$(${printBytes(name)}; echo x); name=\${name%x}; cat "./$name/$name"`, "text");
  await gives(env.readTextFile(file), "text");
  await gives(env.canonicalPath(file), file);
  const info = await must(env.fileInfo(file));
  assert.deepEqual([info.name, info.path], [name, file]);
  await gives(env.listDir(folder), [info]);
  assert.deepEqual(pathsOf((await must(env.walk(dir))).entries), [folder, file]);
  await must(env.createSymlink(name, at("link")));
  await gives(env.readLink(at("link")), name);
  await gives(env.canonicalChain(at("link")), { hops: [folder], end: "complete" });
  const bound = await must(env.openBound(file));
  await bound.close();
  assert.equal(bound.canonicalPath, file);
  await must(env.renameFile(at("link"), file));
  await must(env.remove(file));
  await must(env.remove(folder));
}

/** A name made of every byte from `first` to `last`, except the slash. */
const nameOf = (first: number, last: number): string =>
  decodeName(
    Uint8Array.from({ length: last - first + 1 }, (_, index) => first + index).filter((byte) => byte !== 0x2f),
  );

export const nameCases: Case[] = [
  ...clause(
    "Paths: every name that the target allows works; a byte that is not UTF-8 appears as U+DC80 to U+DCFF and round-trips.",
    {
      id: "names.hostile",
      title: "names with quotes, dashes, globs, spaces, line breaks and accents round-trip",
      async run({ env, at, dir, prints }) {
        for (const name of TRICKY_TEXTS) await must(env.writeFile(at(name), name));
        await prints(["cat", ...TRICKY_TEXTS.map((name) => `./${name}`)], TRICKY_TEXTS.join(""));
        assert.deepEqual(namesOf(await must(env.listDir(dir))).sort(), TRICKY_TEXTS.toSorted());
        await forEach(TRICKY_TEXTS, async (name) => {
          assert.equal((await must(env.fileInfo(at(name)))).name, name);
          await must(env.renameFile(at(name), at(`${name}${name}`)));
          await must(env.remove(at(`${name}${name}`)));
        });
        await prints("ls -A", "");
      },
    },
    {
      id: "names.every-call",
      title: "a name that starts with a dash, is a glob or ends in a line break works in every call",
      run: (ctx) => forEach(["-", " [a]* \\\n\n", nameOf(1, 127)], (name) => roundTrip(ctx, name)),
    },
    {
      id: "names.all-bytes",
      title: "a name made of all 254 bytes that a name may hold works in every call",
      async run(ctx) {
        await requireRawNames(ctx);
        await forEach([nameOf(1, 255), INVALID_UTF8], (name) => roundTrip(ctx, name));
      },
    },
    {
      id: "names.each-byte",
      title: "each byte can end a name, and such names are sorted by their bytes",
      async run(ctx) {
        await requireRawNames(ctx);
        const names = Array.from(nameOf(1, 255), (character) => `n${character}`);
        await ctx.sh(["touch", "né", ...names]);
        names.splice(names.indexOf("n\udcc4"), 0, "né");
        assert.deepEqual(namesOf(await must(ctx.env.listDir(ctx.dir))), names);
        assert.deepEqual(namesOf((await must(ctx.env.walk(ctx.dir))).entries), names);
      },
    },
    {
      id: "names.longest",
      title: "a name of 255 bytes works in every call, though no suffix fits on it",
      run: (ctx) => roundTrip(ctx, "n".repeat(255)),
    },
  ),
  ...clause(
    "Paths: nothing is folded, trimmed, normalised or globbed, and paths follow the target's rules, never the client's.",
    {
      id: "paths.dot-dot",
      title: "the kernel resolves .., so it leads out of a link's target and not out of nothing",
      async run({ env, sh, prints, at }) {
        await sh("mkdir -p real/inner; ln -s real/inner link; printf right >real/f; printf folded >f");
        await gives(env.readTextFile(at("link/../f")), "right");
        assert.equal((await must(env.fileInfo(at("link/../f")))).path, at("link/../f"));
        assert.deepEqual(pathsOf(await must(env.listDir(at("link/..")))), [at("link/../f"), at("link/../inner")]);
        await forEach(lookupCalls(env, at("missing/../f")), (call) => fails(call(), "not_found"));
        await must(env.writeFile(at("link/../made/g"), "x"));
        await must(env.createDir(at("link/../folder")));
        await must(env.remove(at("link/../f")));
        await prints("ls -A; ls -A real", "f\nlink\nreal\nfolder\ninner\nmade\n");
      },
    },
    {
      id: "paths.literal",
      title: "a pattern, a padded name or a variable names only itself",
      async run({ env, sh, prints, at }) {
        await sh(": >a");
        await forEach(["*", "?", "[a]", "{a,b}", "a ", " a", "a\n", "a$nothing", "'a'", "\\a"], async (name) => {
          await gives(env.exists(at(name)), false);
          await must(env.remove(at(name), { force: true, recursive: true }));
        });
        await prints("ls -A", "a\n");
      },
    },
    {
      id: "paths.target-rules",
      title: "a backslash and a drive letter are plain characters on a POSIX target",
      async run({ env, prints, at }) {
        if (env.target?.pathStyle !== "posix") throw new Skip("The target's paths are not POSIX paths.");
        await must(env.writeFile(at("C:\\a\\b.txt"), "one"));
        await must(env.writeFile(at("srv/a/b.txt"), "two"));
        await prints("cat 'C:\\a\\b.txt' srv/a/b.txt", "onetwo");
        assert.equal((await must(env.fileInfo(at("C:\\a\\b.txt")))).name, "C:\\a\\b.txt");
        await gives(env.absolutePath("C:\\a"), `${env.cwd.replace(/\/$/, "")}/C:\\a`);
      },
    },
  ),
  ...clause(
    "Paths: a relative path is anchored at cwd, and absolutePath does that much and no more.",
    {
      id: "paths.absolute",
      title: "absolutePath anchors a path and changes nothing else",
      async run({ env }) {
        assert.match(env.cwd, /^\//);
        await forEach(["a", "./a/../b//c/", " a ", "..", "~user", "a/~", "$HOME"], async (path) => {
          await gives(env.absolutePath(path), `${env.cwd.replace(/\/$/, "")}/${path}`);
          await gives(env.absolutePath(`/${path}`), `/${path}`);
        });
      },
    },
    {
      id: "paths.relative",
      title: "file calls and commands anchor a relative path at the cwd option",
      async run({ open, dir }) {
        // Use the top-level folder as cwd: it already exists, even if the new env has a separate sandbox.
        const [, top, ...rest] = dir.split("/");
        const { env, prints } = await open({ cwd: `/${top}` });
        const below = rest.join("/");
        assert.equal(env.cwd, `/${top}`);
        assert.equal((await must(env.fileInfo(below))).path, dir);
        await must(env.writeFile(`${below}/a`, "text"));
        await must(env.renameFile(`${below}/a`, `${below}/b`));
        await prints("cat b", "text", { cwd: below });
        assert.equal((await must(env.exec("pwd -P"))).stdout, `/${top}\n`);
        assert.equal((await fails(env.readTextFile(`${below}/a`), "not_found")).path, `${dir}/a`);
      },
    },
    {
      id: "paths.relative-cwd",
      title: "a relative cwd option is anchored at the target's default folder",
      async run({ create }) {
        const [plain, above] = [await create({ cwd: undefined }), await create({ cwd: ".." })];
        const expected = (await must(plain.exec("cd -P .. && pwd -P"))).stdout;
        assert.equal((await must(above.exec("pwd -P"))).stdout, expected);
        assert.match(above.cwd, /^\//);
      },
    },
    {
      id: "paths.cwd-not-created",
      title: "a cwd option that names a missing folder runs no command and is not created",
      async run({ create, at, prints }) {
        const env = await create({ cwd: at("missing") });
        await fails(env.exec(["touch", at("ran")]), "spawn_error", "connect_failed");
        await prints("ls -A", "");
      },
    },
  ),
];
