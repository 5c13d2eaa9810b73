import assert from "node:assert/strict";
import type { WalkOptions } from "@execenv/core";
import { type Case, clause } from "../../kit/case.ts";
import { fails, forEach, gives, must } from "../../kit/expect.ts";
import { namesOf, pathsOf } from "../../kit/file-calls.ts";
import type { Fixture } from "../../kit/fixture.ts";
import { repeat } from "../../kit/shell-text.ts";
import { makeFifo } from "../../kit/target.ts";

const TREE =
  "mkdir -p a/b/c skip/inner a/skip; : >a/b/c/deep; : >a/f; : >a-z; : >a/skip/hidden; : >a/b/skip; ln -s a link";
const WHOLE_TREE = "a a-z a/b a/b/c a/b/c/deep a/b/skip a/f a/skip a/skip/hidden link skip skip/inner".split(" ");

async function walked({ env, dir }: Fixture, options: WalkOptions): Promise<{ names: string[]; complete: boolean }> {
  const { entries, complete } = await must(env.walk(dir, options));
  return { names: entries.map(({ path }) => path.replace(`${dir}/`, "")), complete };
}

export const describingCases: Case[] = [
  ...clause(
    "Files: fileInfo, listDir's entries, walk and exists do not follow a final link; mode is the low 12 bits.",
    {
      id: "info.fields",
      title: "fileInfo gives a file's name, path, size, time and mode",
      async run({ env, sh, at }) {
        await sh("printf 12345 >f; chmod 4751 f; TZ=UTC0 touch -t 200102030405.06 f");
        const mtimeMs = Date.UTC(2001, 1, 3, 4, 5, 6);
        await gives(env.fileInfo(at("f")), { name: "f", path: at("f"), kind: "file", size: 5, mtimeMs, mode: 0o4751 });
      },
    },
    {
      id: "info.fraction",
      title: "a time's fraction is whole milliseconds or left out, never misread",
      async run({ env, sh, at, dir }) {
        await sh("touch -d 2001-02-03T04:05:06.007Z f || TZ=UTC0 touch -t 200102030405.06 f");
        const infos = [
          await must(env.fileInfo(at("f"))),
          ...(await must(env.listDir(dir))),
          ...(await must(env.walk(dir))).entries,
        ];
        assert.equal(infos.length, 3);
        for (const { mtimeMs } of infos) assert.match(String(mtimeMs), /^98117310600[07]$/);
      },
    },
    {
      id: "info.kinds",
      title: "every kind is told apart, and a link is described and not followed",
      async run({ env, sh, at }) {
        await sh(": >empty; mkdir folder; ln -s folder link; ln -s missing dangling");
        const kinds = {
          empty: "file",
          folder: "directory",
          link: "symlink",
          dangling: "symlink",
          "link/": "directory",
        };
        await forEach(kinds, async (kind, name) => assert.equal((await must(env.fileInfo(at(name)))).kind, kind));
        assert.equal((await must(env.fileInfo(at("link")))).size, "folder".length);
        assert.equal((await must(env.fileInfo("/dev/null"))).kind, "other");
        assert.equal((await must(env.fileInfo("/"))).kind, "directory");
      },
    },
    {
      id: "info.fifo",
      title: "a FIFO is of the kind other, alone and in a listing, is no folder to list, and can be removed",
      async run(ctx) {
        const { env, prints, at, dir } = ctx;
        await makeFifo(ctx, "fifo");
        const info = await must(env.fileInfo(at("fifo")));
        assert.equal(info.kind, "other");
        await gives(env.listDir(dir), [info]);
        await gives(env.listDir(`${dir}/`), [info]);
        await gives(env.walk(dir, { maxDepth: 1 }), { entries: [info], complete: true });
        await fails(env.listDir(at("fifo")), "not_directory");
        await must(env.remove(at("fifo")));
        await prints("ls -A", "");
      },
    },
    {
      id: "info.exists",
      title: "exists is true for a dangling link, false for what is absent, and an error otherwise",
      async run({ env, sh, at }) {
        await sh(": >file; mkdir folder; ln -s missing dangling; ln -s loop loop");
        const answers = {
          file: true,
          folder: true,
          dangling: true,
          loop: true,
          missing: false,
          "missing/f": false,
          "file/f": false,
          "file/": false,
        };
        await forEach(answers, (answer, name) => gives(env.exists(at(name)), answer));
        await fails(env.exists(at("loop/f")), "symlink_loop");
        await fails(env.exists(at("n".repeat(300))), "name_too_long");
      },
    },
    {
      id: "list.entries",
      title: "a listing holds hidden entries too, each as fileInfo describes it",
      async run({ env, sh, at }) {
        await sh(
          "mkdir d; cd d; printf abc >.hidden; : >..two; mkdir sub; : >sub/inner; ln -s sub link; ln -s missing gone; chmod 1750 sub",
        );
        const names = ["..two", ".hidden", "gone", "link", "sub"];
        const expected = await Promise.all(names.map((name) => must(env.fileInfo(at(`d/${name}`)))));
        await gives(env.listDir(at("d")), expected);
        await gives(env.listDir(at("d/")), expected);
        await gives(env.walk(at("d"), { maxDepth: 1 }), { entries: expected, complete: true });
      },
    },
    {
      id: "list.root",
      title: "listDir takes an empty folder or a link to a folder, and refuses anything else",
      async run({ env, sh, at }) {
        await sh("mkdir empty full; : >full/f; ln -s full link; ln -s missing dangling");
        await gives(env.listDir(at("empty")), []);
        assert.deepEqual(pathsOf(await must(env.listDir(at("link")))), [at("link/f")]);
        await forEach({ "full/f": "not_directory", dangling: "not_found" }, (code, name) =>
          fails(env.listDir(at(name)), code),
        );
      },
    },
  ),
  ...clause(
    "Files: listings are sorted by bytes.",
    {
      id: "list.order",
      title: "entries are sorted by bytes, not by locale, number or UTF-16",
      async run({ env, sh, dir }) {
        const names = ["10", "9", "B", "Z", "_", "a", "c", "ß", "\uff5e", "\u{1f600}"];
        await sh(["touch", ...names.toReversed()]);
        assert.deepEqual(namesOf(await must(env.listDir(dir))), names);
        assert.deepEqual(namesOf((await must(env.walk(dir))).entries), names);
      },
    },
    {
      id: "list.large",
      title: "a folder whose names outgrow a command line is listed whole",
      async run({ env, sh, dir }) {
        const stem = "n".repeat(200);
        await sh(repeat(1000, `: >${stem}$i`));
        const names = Array.from({ length: 1000 }, (_, index) => `${stem}${index + 1}`).sort();
        for (const entries of [await must(env.listDir(dir)), (await must(env.walk(dir))).entries]) {
          assert.equal(entries.length, names.length);
          assert.ok(
            entries.every(({ name }, index) => name === names[index]),
            "The names differ.",
          );
        }
      },
    },
  ),
  ...clause(
    "Files: walk gives everything below a folder, sorted by the bytes of each path, and follows no link.",
    {
      id: "walk.tree",
      title: "a walk gives every entry but the root, in the order of their paths, and enters no link",
      async run(ctx) {
        await ctx.sh(TREE);
        assert.deepEqual(await walked(ctx, {}), { names: WHOLE_TREE, complete: true });
      },
    },
    {
      id: "walk.root",
      title: "a root that is a file or a link is not_directory, unless the link ends in a slash",
      async run({ env, sh, at }) {
        await sh("mkdir folder empty; : >folder/f; ln -s folder link");
        await fails(env.walk(at("folder/f")), "not_directory");
        await fails(env.walk(at("link")), "not_directory");
        assert.deepEqual(pathsOf((await must(env.walk(at("link/")))).entries), [at("link/f")]);
        await gives(env.walk(at("empty")), { entries: [], complete: true });
      },
    },
    {
      id: "walk.max-depth",
      title: "maxDepth stops the descent and leaves the walk complete",
      async run(ctx) {
        await ctx.sh(TREE);
        await forEach([1, 2, 3], async (maxDepth) => {
          const names = WHOLE_TREE.filter((name) => name.split("/").length <= maxDepth);
          assert.deepEqual(await walked(ctx, { maxDepth }), { names, complete: true });
        });
      },
    },
    {
      id: "walk.max-entries",
      title: "maxEntries cuts the walk, keeps each entry's parents, and says if anything was left out",
      async run(ctx) {
        await ctx.sh(TREE);
        await forEach([1, 5, WHOLE_TREE.length - 1, WHOLE_TREE.length], async (maxEntries) => {
          const { names, complete } = await walked(ctx, { maxEntries });
          assert.deepEqual(
            { length: names.length, complete },
            { length: maxEntries, complete: maxEntries === WHOLE_TREE.length },
          );
          assert.deepEqual(
            names,
            WHOLE_TREE.filter((name) => names.some((kept) => `${kept}/`.startsWith(`${name}/`))),
          );
        });
      },
    },
    {
      id: "walk.skip-dirs",
      title: "skipDirs lists a folder of exactly that name without entering it, at any depth but the root",
      async run(ctx) {
        await ctx.sh(TREE);
        const names = WHOLE_TREE.filter((name) => !name.includes("skip/"));
        assert.deepEqual(await walked(ctx, { skipDirs: ["skip", "*", "[ab]", "?"] }), { names, complete: true });
        assert.equal((await must(ctx.env.walk(ctx.at("skip"), { skipDirs: ["skip"] }))).entries.length, 1);
      },
    },
  ),
];
