import assert from "node:assert/strict";
import { FileError, type FileResult } from "@execenv/core";
import { type Case, clause } from "../../kit/case.ts";
import { Skip } from "../../kit/context.ts";
import { ALL_BYTES, MIB } from "../../kit/data.ts";
import { fails, forEach, gives, must, sameBytes } from "../../kit/expect.ts";
import { readCalls, writeCalls } from "../../kit/file-calls.ts";
import type { Fixture } from "../../kit/fixture.ts";
import { printBytes } from "../../kit/shell-text.ts";
import { drain } from "../../kit/streams.ts";
import { isLinux, makeFifo } from "../../kit/target.ts";

const DIGITS = "0123456789";

/** Byte ranges of {@link DIGITS}, each with the text that reading it must return. */
const RANGES: Record<string, [{ start?: number; length?: number }, string]> = {
  "a start": [{ start: 7 }, "789"],
  "a length": [{ length: 3 }, "012"],
  both: [{ start: 2, length: 3 }, "234"],
  "no length": [{ start: 2, length: 0 }, ""],
  "a length past the end": [{ start: 8, length: 2 ** 33 }, "89"],
  "a start at the end": [{ start: 10 }, ""],
  "a start past the end": [{ start: 2 ** 32 + 1, length: 5 }, ""],
};

/** Creates a sparse file, which takes no disk space and no time to write. */
async function makeSparse({ succeeds }: Fixture, name: string, size: number): Promise<void> {
  if (await succeeds(`truncate -s ${size} ${name} || dd if=/dev/null of=${name} bs=1 seek=${size}`)) return;
  throw new Skip("The target has neither truncate nor dd to make a large file with.");
}

const isNotRegular = (call: () => FileResult<unknown>): Promise<unknown> => fails(call(), "not_regular_file");

export const readingCases: Case[] = [
  ...clause(
    "Files: bytes are never converted; text is UTF-8 with substitution.",
    {
      id: "read.bytes",
      title: "every read gives the bytes that a command wrote",
      async run({ env, sh, at }) {
        await sh(`${printBytes(ALL_BYTES)} >all; : >empty`);
        await forEach({ all: ALL_BYTES, empty: Buffer.alloc(0) }, async (bytes, name) => {
          sameBytes(await must(env.readBinaryFile(at(name))), bytes);
          sameBytes(await drain(await must(env.readStream(at(name)))), bytes);
          await gives(env.readTextFile(at(name)), bytes.toString());
        });
      },
    },
    {
      id: "read.text",
      title: "text keeps its byte order mark and its line ends",
      async run({ env, sh, at }) {
        await sh(`${printBytes("\ufeff é\u{1f600}\r\n\udcff\n\n")} >f`);
        await gives(env.readTextFile(at("f")), "\ufeff é\u{1f600}\r\n\ufffd\n\n");
      },
    },
    {
      id: "read.fresh",
      title: "a read follows links and sees the file as it is now",
      async run({ env, sh, at }) {
        await sh("printf one >f; ln -s f link");
        await gives(env.readTextFile(at("link")), "one");
        await sh("printf two >f");
        await gives(env.readTextFile(at("link")), "two");
      },
    },
    {
      id: "read.unknown-size",
      title: "a file that reports no size is read to its end",
      async run(ctx) {
        if (!isLinux(ctx)) throw new Skip("Only Linux has /proc/version.");
        const expected = await ctx.sh("cat /proc/version");
        await gives(ctx.env.readTextFile("/proc/version"), expected);
        assert.equal(String(await drain(await must(ctx.env.readStream("/proc/version")))), expected);
      },
    },
  ),
  ...clause(
    "Files: reading or writing a FIFO, socket or device is not_regular_file at once.",
    {
      id: "read.fifo",
      title: "a FIFO, even behind a link, is not_regular_file for every read and write",
      async run(ctx) {
        const { env, sh, at } = ctx;
        await makeFifo(ctx, "fifo");
        await sh("ln -s fifo link");
        await forEach(["fifo", "link"], (name) =>
          forEach({ ...readCalls(env, at(name)), ...writeCalls(env, at(name)) }, isNotRegular),
        );
        await sh("test -p fifo && test -h link");
      },
    },
    {
      id: "read.not-regular",
      title: "a device is not_regular_file for every read and an append",
      async run({ env }) {
        // `writeFile` is not tested here: a broken env could replace /dev/null with a regular file.
        const calls = { ...readCalls(env, "/dev/null"), appendFile: () => env.appendFile("/dev/null", "x") };
        await forEach(calls, isNotRegular);
      },
    },
  ),
  ...clause(
    "Files: whole-file reads stop at 256 MiB with too_large; streams have no limit, and a range past the end is empty.",
    {
      id: "read.too-large",
      title: "a file over 256 MiB is too_large to read whole, but its parts can be read",
      async run(ctx) {
        const { env, at, sh } = ctx;
        await makeSparse(ctx, "big", 256 * MIB - 2);
        await sh("printf end >>big");
        await fails(env.readBinaryFile(at("big")), "too_large");
        await fails(env.readTextFile(at("big")), "too_large");
        const start = 256 * MIB - 3;
        assert.equal(String(await drain(await must(env.readStream(at("big"), { start })))), "\0end");
        const bound = await must(env.openBound(at("big")));
        await fails(bound.read(), "too_large");
        sameBytes(await must(bound.read({ start })), Buffer.from("\0end"));
        await bound.close();
      },
    },
    {
      id: "read.huge-stream",
      title: "a stream gives 300 MiB from the end of a file over 4 GiB",
      slowMs: 240_000,
      async run(ctx) {
        const size = 2 ** 32 + 5;
        await makeSparse(ctx, "big", size);
        assert.equal((await must(ctx.env.fileInfo(ctx.at("big")))).size, size);
        let length = 0;
        for await (const chunk of await must(ctx.env.readStream(ctx.at("big"), { start: size - 300 * MIB })))
          length += chunk.length;
        assert.equal(length, 300 * MIB);
      },
    },
    {
      id: "read.range",
      title: "a stream and a bound file give exactly the range that was asked for",
      async run({ env, sh, at }) {
        await sh(`printf ${DIGITS} >f`);
        const bound = await must(env.openBound(at("f")));
        await forEach(RANGES, async ([range, expected]) => {
          sameBytes(await drain(await must(env.readStream(at("f"), range))), Buffer.from(expected));
          sameBytes(await must(bound.read(range)), Buffer.from(expected));
        });
        await bound.close();
      },
    },
    {
      id: "read.cancel",
      title: "streams that are left unread or cancelled hold nothing up",
      async run({ env, sh, at }) {
        await sh(`head -c ${8 * MIB} /dev/zero >big; printf small >small`);
        const unread = await must(env.readStream(at("big")));
        for (let round = 0; round < 12; round++) {
          const reader = (await must(env.readStream(at("big")))).getReader();
          if (round % 2) assert.equal((await reader.read()).done, false);
          await reader.cancel();
          await gives(env.readTextFile(at("small")), "small");
        }
        sameBytes(await drain(unread), new Uint8Array(8 * MIB));
      },
    },
  ),
  ...clause("Errors: a stream that fails midway errors with a FileError.", {
    id: "read.abort",
    title: "an abort midway errors the stream with aborted, and never ends it as if whole",
    async run(ctx) {
      await makeSparse(ctx, "big", 64 * MIB);
      const controller = new AbortController();
      const stream = await must(ctx.env.readStream(ctx.at("big"), { abortSignal: controller.signal }));
      const reader = stream.getReader();
      await reader.read();
      reader.releaseLock();
      controller.abort();
      await assert.rejects(drain(stream), (error) => error instanceof FileError && error.code === "aborted");
    },
  }),
];
