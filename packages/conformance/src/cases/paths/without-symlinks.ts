import assert from "node:assert/strict";
import type { FileResult, FileSystem } from "@execenv/core";
import { type Case, clause } from "../../kit/case.ts";
import { Skip } from "../../kit/context.ts";
import { fails, forEach, gives, must } from "../../kit/expect.ts";
import { pathCalls, readCalls, writeCalls } from "../../kit/file-calls.ts";
import type { Fixture } from "../../kit/fixture.ts";
import { chunksOf, drain, Reader } from "../../kit/streams.ts";

const SWAP_ROUNDS = 6;

async function pinnedFiles({ env }: Fixture): Promise<FileSystem> {
  await must(env.connect());
  if (!env.supports("withoutSymlinks")) throw new Skip("The env does not support withoutSymlinks.");
  return env.withoutSymlinks();
}

export const withoutSymlinksCases: Case[] = clause(
  "Paths: withoutSymlinks is the same file system, except that a call which would pass through a link is path_changed.",
  {
    id: "pinned.folder-link",
    title: "no call passes through a link to a folder, be it followed by a slash or by ..",
    async run(ctx) {
      const { sh, prints, at } = ctx;
      const files = await pinnedFiles(ctx);
      await sh("mkdir real; printf old >real/f; : >g; ln -s real link");
      for (const path of ["link/f", "link/new/f", "link/../g"])
        await forEach(pathCalls(files, at(path)), (call) => fails(call(), "path_changed"));
      await fails(files.renameFile(at("g"), at("link/g")), "path_changed");
      await fails(files.fileInfo(at("link/")), "path_changed");
      await fails(files.walk(at("link/")), "path_changed");
      await fails(files.remove(at("link/"), { recursive: true }), "not_directory");
      await prints("ls -A real; cat real/f g", "f\nold");
    },
  },
  {
    id: "pinned.final-link",
    title: "a final link is not followed, dangling or not, and calls on the link itself work",
    async run(ctx) {
      const { sh, prints, at } = ctx;
      const files = await pinnedFiles(ctx);
      await sh("mkdir real; printf old >real/f; ln -s real/f file; ln -s real/new dangling; ln -s real folder");
      for (const path of [at("file"), at("dangling")]) {
        const calls = {
          ...readCalls(files, path),
          ...writeCalls(files, path),
          setMode: () => files.setMode(path, 0),
          canonicalPath: () => files.canonicalPath(path),
          canonicalChain: () => files.canonicalChain(path),
        };
        await forEach<() => FileResult<unknown>>(calls, (call) => fails(call(), "path_changed"));
      }
      await fails(files.listDir(at("folder")), "path_changed");
      await fails(files.createDir(at("folder")), "path_changed");
      await fails(files.createSymlink("x", at("folder")), "already_exists");
      await gives(files.readLink(at("file")), "real/f");
      await gives(files.exists(at("dangling")), true);
      await must(files.renameFile(at("dangling"), at("folder")));
      await must(files.remove(at("file"), { recursive: true }));
      await prints("ls -A . real; readlink folder; cat real/f", ".:\nfolder\nreal\n\nreal:\nf\nreal/new\nold");
    },
  },
  {
    id: "pinned.writes",
    title: "writes make parents, keep modes and hard links, append, and leave no litter",
    async run(ctx) {
      const { prints, at } = ctx;
      const files = await pinnedFiles(ctx);
      const path = at("a\n/-b/f");
      await must(files.appendFile(path, "one"));
      await must(files.appendFile(path, "two"));
      await gives(files.readTextFile(path), "onetwo");
      await must(files.setMode(path, 0o640));
      await must(files.writeFile(path, "renamed"));
      // A hard link forces an in-place write. Android forbids hard links, so there the path itself is checked.
      const twin = (await ctx.succeeds(["ln", path, "twin"])) ? at("twin") : path;
      await must(files.writeStream(path, chunksOf("in ", "place")));
      await prints(["cat", twin], "in place");
      assert.equal((await must(files.fileInfo(path))).mode, 0o640);
      await fails(files.writeStream(path, chunksOf("x"), { exclusive: true }), "already_exists");
      await must(files.writeStream(at("a\n/-b/g"), chunksOf("new"), { exclusive: true, mode: 0o400 }));
      assert.equal(String(await drain(await must(files.readStream(at("a\n/-b/g"), { start: 1 })))), "ew");
      await using bound = await must(files.openBound(at("a\n/../a\n/-b/f")));
      assert.deepEqual([bound.canonicalPath, bound.info.size], [path, 8]);
      await prints("ls -A a*/-b", "f\ng\n");
    },
  },
  {
    id: "pinned.trees",
    title: "listings and walks are the ordinary ones, and a removal follows no link",
    async run(ctx) {
      const { env, sh, prints, at } = ctx;
      const files = await pinnedFiles(ctx);
      await sh(
        "mkdir -p kept t/.a/..b t/'*'/skip/x 't/in \n/%n'; : >kept/f; : >t/.a/..b/f; ln -s ../../kept t/.a/link",
      );
      await gives(files.listDir(at("t/.a/../.a/")), await must(env.listDir(at("t/.a/../.a/"))));
      for (const options of [{}, { maxDepth: 2 }, { skipDirs: ["skip", ".*"] }])
        await gives(files.walk(at("t"), options), await must(env.walk(at("t"), options)));
      assert.equal((await must(files.walk(at("t"), { maxEntries: 4 }))).complete, false);
      await must(files.remove(at("t"), { recursive: true }));
      await prints("find .", ".\n./kept\n./kept/f\n");
    },
  },
  {
    id: "pinned.across-disks",
    title: "between two file systems, a rename without links copies and removes",
    exclusive: true,
    async run(ctx) {
      const { env, fault, sh, prints, at } = ctx;
      const cwd = await must(env.canonicalPath(await fault("smallDisk")(env)));
      const files = await pinnedFiles(ctx);
      await sh("mkdir -p d/sub; printf text >d/sub/f; chmod 751 d/sub/f; ln -s sub/f d/link");
      await must(files.renameFile(at("d"), `${cwd}/d`));
      await prints("ls -A", "");
      await must(files.renameFile(`${cwd}/d`, at("back")));
      await prints("ls -A", "", { cwd });
      await prints("readlink back/link; cat back/link", "sub/f\ntext");
      assert.equal((await must(files.fileInfo(at("back/sub/f")))).mode, 0o751);
    },
  },
  {
    id: "pinned.swap",
    title: "while a folder and a file keep turning into links, no call sees or changes what those lead to",
    async run(ctx) {
      const { sh, prints, stream, at } = ctx;
      const files = await pinnedFiles(ctx);
      await sh("mkdir in out; echo secret >out/f; : >out/secret; chmod 644 out/f");
      const swap =
        "rm -rf in/d; ln -sn ../out in/d; rm -f in/d; mkdir -p in/d; ln -sfn ../../out/f in/d/f; rm -f in/d/f; echo >in/d/f";
      const swapper = new Reader(stream(`echo up; until [ -e stop ]; do ${swap}; done 2>/dev/null; true`));
      await swapper.until("up\n");
      const path = at("in/d/f");
      const calls: Record<string, () => FileResult<unknown>> = {
        ...writeCalls(files, path),
        readTextFile: () => files.readTextFile(path),
        listDir: () => files.listDir(at("in/d")),
        walk: () => files.walk(at("in")),
        setMode: () => files.setMode(path, 0o600),
        createDir: () => files.createDir(at("in/d/sub/sub")),
        renameFile: () => files.renameFile(path, at("in/d/g")),
        remove: () => files.remove(at("in/d"), { recursive: true }),
      };
      for (let round = 0; round < SWAP_ROUNDS; round++) {
        await forEach(calls, async (call) => {
          const result = await call();
          if (result.ok) assert.doesNotMatch(JSON.stringify(result.value ?? ""), /secret/);
        });
      }
      await sh(": >stop");
      await swapper.exits(0);
      await prints("ls -A out; cat out/f", "f\nsecret\nsecret\n");
      assert.equal((await must(files.fileInfo(at("out/f")))).mode, 0o644);
    },
  },
);
