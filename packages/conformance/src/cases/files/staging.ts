import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { type Case, clause } from "../../kit/case.ts";
import { ALL_BYTES, KIB, MIB } from "../../kit/data.ts";
import { fails, forEach, gives, must, sameBytes } from "../../kit/expect.ts";
import { awaitFile } from "../../kit/shell-text.ts";
import { bytesOf, chunksOf, drain, Reader, startPausedWrite } from "../../kit/streams.ts";
import { modeAndOwner } from "../../kit/target.ts";

const UNCHANGED_FOLDER = ["cat f; ls -A", "oldf\n"] as const;

export const stagingCases: Case[] = [
  ...clause(
    "Files: a write is staged and then renamed, so one that fails or is aborted leaves the old content whole and no litter.",
    {
      id: "staging.unseen",
      title: "until a write ends, readers see the old content",
      async run({ env, sh, prints, at, ended }) {
        await sh("printf old >f");
        const { writing, resume } = await startPausedWrite({ env, ended }, at("f"), [new Uint8Array(MIB), "end"]);
        await prints("cat f", "old");
        await gives(env.readTextFile(at("f")), "old");
        resume();
        await must(writing);
        await prints("tail -c 4 f; ls -A", "\0endf\n");
      },
    },
    {
      id: "staging.renamed",
      title: "a write replaces the file, so a command that has it open keeps the old content",
      async run({ env, sh, stream, at }) {
        await sh("printf old >f");
        const holder = new Reader(stream(`exec <f; echo open; ${awaitFile("go")}; cat`));
        await holder.until("open\n");
        await must(env.writeFile(at("f"), "new"));
        await sh(": >go");
        assert.equal(String((await holder.exits(0)).stdout), "open\nold");
      },
    },
    {
      id: "staging.abort",
      title: "a write that is aborted halfway leaves the old content, or no file, and no litter",
      async run({ env, sh, prints, at, ended }) {
        await sh("printf old >f");
        await forEach(["f", "absent"], async (name) => {
          const controller = new AbortController();
          const { writing } = await startPausedWrite({ env, ended }, at(name), [new Uint8Array(MIB), "end"], {
            abortSignal: controller.signal,
          });
          controller.abort();
          await fails(writing, "aborted");
          await prints(...UNCHANGED_FOLDER);
        });
      },
    },
    {
      id: "staging.abort-race",
      title: "an aborted writeFile says truly whether the content is old or new",
      async run({ env, sh, prints, at }) {
        await forEach([0, 2, 10], async (afterMs) => {
          await sh("printf old >f");
          const result = await env.writeFile(at("f"), new Uint8Array(4 * MIB), AbortSignal.timeout(afterMs));
          if (result.ok) return assert.equal(Number(await sh("wc -c <f")), 4 * MIB);
          await fails(result, "aborted");
          await prints(...UNCHANGED_FOLDER);
        });
      },
    },
    {
      id: "staging.source-throws",
      title: "a source that throws fails the write and leaves the old content, hard links or not",
      async run({ env, sh, prints, at }) {
        async function* failing(): AsyncGenerator<Uint8Array> {
          yield new Uint8Array(100 * KIB);
          throw new Error("from the source");
        }
        await forEach(["printf old >sub/f", "ln sub/f twin || :"], async (setup) => {
          await sh(`mkdir -p sub; ${setup}`);
          assert.equal((await env.writeStream(at("sub/f"), failing())).ok, false, "The write reported success.");
          await prints(...UNCHANGED_FOLDER, { cwd: at("sub") });
        });
      },
    },
    {
      id: "staging.no-space",
      title: "a write to a full disk is no_space, and leaves the old content and no litter",
      exclusive: true,
      async run({ env, fault, prints }) {
        const cwd = await fault("smallDisk")(env);
        const path = `${cwd}/f`;
        await must(env.writeFile(path, "old"));
        await fails(env.writeFile(path, new Uint8Array(4 * MIB)), "no_space");
        await prints(...UNCHANGED_FOLDER, { cwd });
        await fails(env.writeStream(path, chunksOf(new Uint8Array(2 * MIB), new Uint8Array(2 * MIB))), "no_space");
        await prints(...UNCHANGED_FOLDER, { cwd });
        await fails(env.appendFile(path, new Uint8Array(4 * MIB)), "no_space");
        await must(env.remove(path));
      },
    },
    {
      id: "staging.racing-writes",
      title: "of writes that race, one wins whole",
      async run({ env, prints, at }) {
        await Promise.all(Array.from("abcdef", (letter) => must(env.writeFile(at("f"), letter.repeat(200 * KIB)))));
        const content = await must(env.readBinaryFile(at("f")));
        sameBytes(content, Buffer.alloc(200 * KIB, content[0]));
        await prints("ls -A", "f\n");
      },
    },
  ),
  ...clause(
    "Files: writeStream takes a source of any size; mode is exact, and exclusive refuses anything at the path.",
    {
      id: "staging.chunks",
      title: "every chunk is written in order, empty ones and the last included",
      async run(ctx) {
        const parts = [
          "",
          randomBytes(3 * MIB),
          "",
          ALL_BYTES,
          ...Array.from({ length: 200 }, (_, size) => randomBytes(size)),
          "z",
        ];
        await must(ctx.env.writeStream(ctx.at("f"), chunksOf(...parts)));
        sameBytes(await bytesOf(ctx, "cat f"), await drain(chunksOf(...parts)));
        await must(ctx.env.writeStream(ctx.at("f"), chunksOf()));
        await ctx.prints("cat f", "");
      },
    },
    {
      id: "staging.copy",
      title: "a stream from the env can be written to the same env",
      async run(ctx) {
        const content = randomBytes(6 * MIB);
        await must(ctx.env.writeFile(ctx.at("from"), content));
        await must(ctx.env.writeStream(ctx.at("to"), await must(ctx.env.readStream(ctx.at("from")))));
        sameBytes(await bytesOf(ctx, "cat to"), content);
      },
    },
    {
      id: "staging.mode",
      title: "mode is the file's exact mode, whether or not it existed",
      async run(ctx) {
        await forEach({ "-rwxrwxrwx": 0o777, "-rw-------": 0o600, "-r--r-----": 0o440 }, async (mode, shown) => {
          await must(ctx.env.writeStream(ctx.at("f"), chunksOf("x"), { mode }));
          assert.equal((await modeAndOwner(ctx, "f")).mode, shown);
        });
      },
    },
    {
      id: "staging.exclusive",
      title: "an exclusive write refuses a file, a folder and a dangling link",
      async run({ env, sh, prints, at }) {
        await sh("printf old >file; mkdir folder; ln -s missing link; ln -s folder way");
        await forEach(["file", "folder", "link", "way"], (name) =>
          fails(env.writeStream(at(name), chunksOf("new"), { exclusive: true }), "already_exists"),
        );
        await prints("cat file; ls -A folder; ls -A", "oldfile\nfolder\nlink\nway\n");
      },
    },
    {
      id: "staging.exclusive-race",
      title: "of two exclusive writers that are both under way, one wins",
      async run({ env, prints, at, ended }) {
        const { writing: slow, resume } = await startPausedWrite({ env, ended }, at("f"), ["slow", "!"], {
          exclusive: true,
        });
        const quick = await env.writeStream(at("f"), chunksOf("quick"), { exclusive: true });
        resume();
        await must(quick.ok ? quick : slow);
        await fails(quick.ok ? slow : quick, "already_exists");
        await prints("cat f; ls -A", quick.ok ? "quickf\n" : "slow!f\n");
      },
    },
  ),
];
