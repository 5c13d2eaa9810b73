import assert from "node:assert/strict";
import { type Case, clause } from "../../kit/case.ts";
import { fails, must } from "../../kit/expect.ts";
import { modeAndOwner } from "../../kit/target.ts";

export const temporaryCases: Case[] = clause(
  "Files: temporary files are private, outside the workspace, and go with the env.",
  {
    id: "temp.folder",
    title: "each temporary folder is new, empty, of mode 700 and named with its prefix",
    async run(ctx) {
      const prefix = "-it's XXXXXX $a ";
      const folders = await Promise.all([prefix, prefix, undefined].map((each) => must(ctx.env.createTempDir(each))));
      assert.equal(new Set(folders).size, 3);
      assert.ok(folders[0]?.includes(`/${prefix}`), `The name of ${folders[0]} lacks the prefix.`);
      for (const folder of folders) {
        assert.match(folder, /^\//);
        assert.equal((await modeAndOwner(ctx, folder)).mode, "drwx------");
        await ctx.sh(["rmdir", folder]);
      }
    },
  },
  {
    id: "temp.file",
    title: "each temporary file is new, empty, of mode 600 and named with its prefix and suffix",
    async run(ctx) {
      const files = await Promise.all(
        [1, 2].map(() => must(ctx.env.createTempFile({ prefix: "a b", suffix: "'.XXX.txt" }))),
      );
      assert.notEqual(files[0], files[1]);
      for (const file of files) {
        assert.match(file, /^\/.*\/a b[^/]+'\.XXX\.txt$/);
        assert.equal((await modeAndOwner(ctx, file)).mode, "-rw-------");
        await ctx.prints(["cat", file], "");
        await ctx.sh(["rm", file]);
      }
    },
  },
  {
    id: "temp.no-separator",
    title: "a prefix or suffix with a separator is invalid",
    async run({ env }) {
      await fails(env.createTempDir("a/b"), "invalid");
      await fails(env.createTempFile({ prefix: "a/" }), "invalid");
      await fails(env.createTempFile({ suffix: "/b" }), "invalid");
    },
  },
  {
    id: "temp.goes-with-env",
    title: "temporary files lie outside the workspace, and destroy removes them",
    async run(context) {
      await context.openBeside();
      const { env } = await context.open({ cwd: context.dir });
      const paths = [await must(env.createTempDir()), await must(env.createTempFile())];
      await must(env.writeFile(`${paths[0]}/fixed/f`, "x"));
      await must(env.setMode(`${paths[0]}/fixed`, 0o500));
      await context.prints("ls -A", "");
      for (const path of paths) await context.sh(["test", "-e", path]);
      await env.destroy();
      for (const path of paths) assert.ok(!(await context.succeeds(["test", "-e", path])), `${path} outlived its env.`);
    },
  },
);
