import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { type Case, clause } from "../../kit/case.ts";
import { Skip } from "../../kit/context.ts";
import { ALL_BYTES, KIB, MIB } from "../../kit/data.ts";
import { fails, forEach, must, sameBytes } from "../../kit/expect.ts";
import { writeCalls } from "../../kit/file-calls.ts";
import { bytesOf, chunksOf, startPausedWrite } from "../../kit/streams.ts";
import { modeAndOwner } from "../../kit/target.ts";

export const writingCases: Case[] = [
  ...clause(
    "Files: file calls act as the same user and on the same files as commands, and bytes are never converted.",
    {
      id: "write.bytes",
      title: "a command reads exactly what was written, as bytes or as text",
      async run(ctx) {
        const view = Buffer.concat([Buffer.from("no"), ALL_BYTES, Buffer.from("no")]).subarray(2, -2);
        await forEach({ bytes: view, text: "\ufeffé\u{1f600}\0\r\n\n", shorter: "x", empty: "" }, async (content) => {
          await must(ctx.env.writeFile(ctx.at("f"), content));
          sameBytes(await bytesOf(ctx, "cat f"), Buffer.from(content));
        });
        await ctx.prints("ls -A", "f\n");
      },
    },
    {
      id: "write.sizes",
      title: "content of any size, from nothing to 5 MiB, comes back the same",
      async run({ env, at }) {
        await forEach([0, 1, 4095, 4096, 8 * KIB + 1, 64 * KIB, 100 * KIB, 5 * MIB], async (size) => {
          const content = randomBytes(size);
          await must(env.writeFile(at("f"), content));
          sameBytes(await must(env.readBinaryFile(at("f"))), content);
        });
      },
    },
    {
      id: "write.large",
      title: "64 MiB are all there the moment the write returns",
      async run({ env, sh, at }) {
        await must(env.writeFile(at("big"), new Uint8Array(64 * MIB)));
        assert.equal(Number(await sh("wc -c <big")), 64 * MIB);
      },
    },
    {
      id: "write.same-user",
      title: "new files and their parents get the owner and mode that a command would give them",
      async run(ctx) {
        await ctx.sh("mkdir folder; : >file");
        const [folder, file] = [await modeAndOwner(ctx, "folder"), await modeAndOwner(ctx, "file")];
        await forEach(["writeFile", "writeStream", "appendFile"], async (name) => {
          await must(writeCalls(ctx.env, ctx.at(`${name}/b/f`))[name]?.() ?? assert.fail());
          assert.deepEqual(await modeAndOwner(ctx, name), folder);
          assert.deepEqual(await modeAndOwner(ctx, `${name}/b/f`), file);
          await ctx.prints(`cd ${name}/b && echo y >>f && touch g && cat f`, "newy\n");
        });
        await must(ctx.env.createDir(ctx.at("made")));
        assert.deepEqual(await modeAndOwner(ctx, "made"), folder);
      },
    },
  ),
  ...clause(
    "Files: a write creates missing parents, goes through links, and keeps the file's mode and owner.",
    {
      id: "write.through-links",
      title: "a write goes through a chain of links and leaves them links",
      async run({ env, sh, prints, at }) {
        await sh("mkdir -p real/sub; ln -s real/sub folder; ln -s ../f real/sub/second; ln -s folder/second first");
        await forEach(writeCalls(env, at("first")), async (write) => {
          await sh(": >real/f");
          await must(write());
          await prints("test -h first && test -h real/sub/second && cat real/f", "new");
        });
      },
    },
    {
      id: "write.dangling-link",
      title: "a write through a dangling link creates its target",
      async run({ env, sh, prints, at }) {
        await sh("mkdir sub; ln -s ../target sub/link");
        await forEach(writeCalls(env, at("sub/link")), async (write) => {
          await must(write());
          await prints("test -h sub/link && cat target && rm target", "new");
        });
      },
    },
    {
      id: "write.keeps-mode",
      title: "a write keeps the file's mode, whatever the umask",
      async run(ctx) {
        await forEach({ "600": "-rw-------", "777": "-rwxrwxrwx", "751": "-rwxr-x--x" }, async (shown, mode) => {
          await ctx.sh(`: >f; chmod ${mode} f`);
          await forEach(writeCalls(ctx.env, ctx.at("f")), async (write) => {
            await must(write());
            assert.equal((await modeAndOwner(ctx, "f")).mode, shown);
          });
        });
      },
    },
    {
      id: "write.keeps-later-mode",
      title: "a write keeps a mode that was set while it was under way",
      async run(ctx) {
        await ctx.sh(": >f; chmod 644 f");
        const { writing, resume } = await startPausedWrite(ctx, ctx.at("f"), ["one", "two"]);
        await ctx.sh("chmod 600 f").finally(resume);
        await must(writing);
        assert.equal((await modeAndOwner(ctx, "f")).mode, "-rw-------");
      },
    },
    {
      id: "write.keeps-owner",
      title: "a write keeps an owner or a group that is not the writer's",
      async run(ctx) {
        await ctx.sh(
          ": >own; : >f; chmod 666 f; chown 4321:4321 f || for group in $(id -G); do chgrp $group f; done; :",
        );
        const { owner } = await modeAndOwner(ctx, "f");
        if (owner === (await modeAndOwner(ctx, "own")).owner)
          throw new Skip("The user is not root and has one group, so every file has the same owner.");
        await forEach(writeCalls(ctx.env, ctx.at("f")), async (write) => {
          await must(write());
          assert.equal((await modeAndOwner(ctx, "f")).owner, owner);
        });
        await ctx.prints("cat f; ls -A", "newnewf\nown\n");
      },
    },
    {
      id: "write.hard-links",
      title: "a write does not split hard links",
      async run({ env, succeeds, prints, at }) {
        if (!(await succeeds("echo longer old >f; ln f twin"))) throw new Skip("The target allows no hard links.");
        await must(env.writeFile(at("f"), "new"));
        await prints("cat twin; ls -A", "newf\ntwin\n");
        await must(env.writeStream(at("twin"), chunksOf("n")));
        await prints("cat f; ls -A", "nf\ntwin\n");
      },
    },
    {
      id: "write.wrong-kind",
      title: "a write to a folder, or below a file, fails and changes nothing",
      async run({ env, sh, prints, at }) {
        await sh("mkdir folder; ln -s folder link; printf old >file");
        await forEach(
          { folder: "is_directory", link: "is_directory", "file/f": "not_directory", "file/a/f": "not_directory" },
          (code, name) => forEach(writeCalls(env, at(name)), (write) => fails(write(), code)),
        );
        await forEach(writeCalls(env, at("file/")), (write) => fails(write(), "not_directory", "is_directory"));
        await prints("cat file; ls -A folder; ls -A", "oldfile\nfolder\nlink\n");
      },
    },
  ),
  ...clause("Files: appendFile adds to a file, creating it and its parents if need be.", {
    id: "write.append",
    title: "appends add to the end, in place, and overlapping ones are all kept",
    async run(ctx) {
      const { env, at } = ctx;
      await must(env.appendFile(at("a/log"), "one"));
      await must(env.appendFile(at("a/log"), ""));
      await must(env.appendFile(at("a/log"), ALL_BYTES));
      sameBytes(await bytesOf(ctx, "cat a/log"), Buffer.concat([Buffer.from("one"), ALL_BYTES]));
      await Promise.all(Array.from("0123456789", (digit) => must(env.appendFile(at("digits"), digit))));
      assert.equal(
        Array.from(await ctx.sh("cat digits"))
          .sort()
          .join(""),
        "0123456789",
      );
    },
  }),
];
