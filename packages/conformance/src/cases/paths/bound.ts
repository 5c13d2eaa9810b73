import assert from "node:assert/strict";
import { type Case, clause } from "../../kit/case.ts";
import { fails, forEach, must, sameBytes } from "../../kit/expect.ts";
import { repeat } from "../../kit/shell-text.ts";
import { Reader } from "../../kit/streams.ts";

export const boundCases: Case[] = clause(
  "Paths: openBound opens first and then says what it opened, so later swaps of the path change nothing.",
  {
    id: "bound.describes",
    title: "a bound file gives the real path and the facts of what it opened",
    async run({ env, sh, at }) {
      await sh("mkdir real; printf text >real/f; ln -s real folder; ln -s folder/f link");
      const bound = await must(env.openBound(at("link")));
      assert.equal(bound.canonicalPath, at("real/f"));
      assert.deepEqual(bound.info, await must(env.fileInfo(at("real/f"))));
      const reads = await Promise.all([bound.read(), bound.read({ start: 2 }), bound.read()].map((read) => must(read)));
      assert.deepEqual(
        reads.map((bytes) => Buffer.from(bytes).toString()),
        ["text", "xt", "text"],
      );
      await bound.close();
    },
  },
  {
    id: "bound.swapped",
    title: "a bound file still reads what it opened after its path is replaced, relinked or removed",
    async run({ env, sh, at }) {
      await forEach(
        ["printf other >g; mv g d/f", "rm d/f; ln -s ../secret d/f", "mv d gone; mkdir d; cp secret d/f", "rm -r d"],
        async (swap) => {
          await sh("rm -rf d; mkdir d; printf opened >d/f; printf secret >secret");
          const bound = await must(env.openBound(at("d/f")));
          await sh(swap);
          sameBytes(await must(bound.read()), Buffer.from("opened"));
          assert.equal(bound.canonicalPath, at("d/f"));
          await bound.close();
        },
      );
    },
  },
  {
    id: "bound.same-file",
    title: "a bound file is the file and no copy of it, so it sees what is appended",
    async run({ env, sh, at }) {
      await sh("printf one >f");
      const bound = await must(env.openBound(at("f")));
      await sh("printf two >>f");
      sameBytes(await must(bound.read()), Buffer.from("onetwo"));
      assert.equal(bound.info.size, 3);
      await bound.close();
    },
  },
  {
    id: "bound.race",
    title: "while a link keeps changing, the path that is reported is that of the content that is read",
    async run({ env, sh, stream, at }) {
      await sh("printf a >a; printf bb >bb; ln -s a link");
      const swap = "for to in bb a; do ln -s $to next && mv -f next link || exit; done";
      const swapper = new Reader(stream(`echo up; until [ -e stop ]; do ${swap}; done`));
      await swapper.until("up\n");
      for (let round = 0; round < 20; round++) {
        const opened = await env.openBound(at("link"));
        if (!opened.ok) {
          await fails(opened, "path_changed");
          continue;
        }
        const content = Buffer.from(await must(opened.value.read())).toString();
        assert.deepEqual([opened.value.canonicalPath, opened.value.info.size], [at(content), content.length]);
        await opened.value.close();
      }
      await sh(": >stop");
      await swapper.exits(0);
      await (await must(env.openBound(at("link")))).close();
    },
  },
  {
    id: "bound.close",
    title: "close and dispose may be repeated, and a read after either is invalid",
    async run({ env, sh, at }) {
      await sh(": >f");
      await forEach(["close", Symbol.asyncDispose] as const, async (method) => {
        const bound = await must(env.openBound(at("f")));
        await bound[method]();
        await bound[method]();
        await fails(bound.read(), "invalid");
      });
    },
  },
  {
    id: "bound.many",
    title: "a dozen files stay bound at once, and other calls go on",
    async run({ env, sh, prints, at }) {
      await sh(repeat(12, "printf $i >$i"));
      const files = await Promise.all(
        Array.from({ length: 12 }, (_, index) => must(env.openBound(at(String(index + 1))))),
      );
      await prints("rm *", "");
      for (const [index, bound] of files.entries()) {
        sameBytes(await must(bound.read()), Buffer.from(String(index + 1)));
        await bound.close();
      }
    },
  },
);
