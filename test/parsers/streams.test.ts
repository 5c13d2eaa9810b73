import { EventEmitter } from "node:events";
import { PassThrough } from "node:stream";
import { buffer } from "node:stream/consumers";
import { EnvError } from "@execenv/core";
import { decodeName, encodeName } from "@execenv/core/adapter";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseListing } from "../../packages/adb/src/server/listing.ts";
import { withPacketLimit } from "../../packages/adb/src/server/packet-limit.ts";
import { Demultiplexer } from "../../packages/docker/src/exec/demultiplexer.ts";
import { envelope, messagesOf } from "../../packages/e2b/src/envd/messages.ts";
import { ExecChannel } from "../../packages/k8s/src/exec/channel.ts";
import { EntryParser } from "../../packages/posix/src/files/entries.ts";
import { EngineShell } from "../../packages/posix/src/protocol/engine-shell.ts";
import { request } from "../../packages/posix/src/protocol/request.ts";
import { anyBytes, chunking, cut, damaged, holds, misshapen, streamOf, textOf } from "./properties.ts";

describe("the engine's replies", () => {
  /** `say` gets the way to spell a record, and gives all of stdout and stderr. Their chunks arrive in turn. */
  function replyTo(say, sizes) {
    const [stdin, stdout, stderr] = [new PassThrough(), new PassThrough(), new PassThrough()];
    const channel = { stdin, stdout, stderr, exited: new Promise(() => {}), close() {} };
    const shell = new EngineShell(channel, async () => new EnvError("transport_lost", "Lost."));
    const reply = request(shell, ":");
    const [nonce] = String(stdin.read()).split(" ");
    const [out, err] = say((words) => `\xff${nonce} ${words}\n`).map((text) => cut(Buffer.from(text, "latin1"), sizes));
    for (let index = 0; index < Math.max(out.length, err.length); index++) {
      if (out[index]) stdout.emit("data", out[index]);
      if (err[index]) stderr.emit("data", err[index]);
    }
    shell.close(new EnvError("transport_lost", "Closed."));
    return reply;
  }

  test("are whole under any chunking, also with the start of a marker in their bytes", () =>
    holds(
      fc.tuple(fc.array(fc.nat(30)), textOf("a", "\n", " "), fc.nat(255), fc.boolean(), chunking),
      async ([starts, stderr, status, isSized, sizes]) => {
        let stdout;
        const reply = await replyTo((record) => {
          stdout = starts.map((length) => `${record("").slice(0, length % 25)}\0`).join("");
          const size = isSized ? record(`size ${stdout.length}`) : "";
          return [size + stdout + record(`done ${status}`), stderr + record("stderr_done")];
        }, sizes);
        expect(reply).toEqual({ status, stdout: Buffer.from(stdout, "latin1"), stderr });
      },
    ));

  test("of any records have a status that a shell can give, or are an error", () => {
    const name = fc.constantFrom("done", "done", "size", "begin", "stderr_done", "x");
    const value = fc.constantFrom("0", "1", "", "-1", "1.5", "1e99", "x", "9".repeat(300));
    return holds(fc.tuple(fc.array(fc.tuple(name, value)), chunking), async ([records, sizes]) => {
      const say = (record) => [records.map((words) => record(words.join(" "))).join("-"), record("stderr_done")];
      const outcome = await replyTo(say, sizes).catch((error) => error);
      if (!(outcome instanceof EnvError)) expect([0, 1]).toContain(outcome.status);
    });
  });
});

describe.for([
  ["GNU find", true, ({ name, size, mode }) => `f ${mode.toString(8)} ${size} 7.0000000000 ${name}\0`],
  ["stat", false, ({ name, size, mode }) => `${(0o100000 + mode).toString(16)} ${size} 7 ./${name}//\n`],
])("a listing by %s", ([, gnuFind, print]) => {
  const name = textOf("a", " ", "\n", "é", "😀", "\udcff", "in ", "7").map((text) =>
    decodeName(encodeName(`${text}x`)),
  );
  const entries = fc.array(fc.record({ name, size: fc.maxSafeNat(), mode: fc.nat(0o7777) }));
  const printed = (all) => encodeName(all.map(print).join(""));
  function parse(bytes, sizes) {
    const parser = new EntryParser(gnuFind, "/r");
    for (const chunk of cut(bytes, sizes)) parser.push(chunk);
    return parser.entries;
  }

  test("is read as it was printed, under any chunking", () =>
    holds(fc.tuple(entries, chunking), ([all, sizes]) => {
      const expected = all.map((entry) => ({ ...entry, path: `/r/${entry.name}`, kind: "file", mtimeMs: 7000 }));
      expect(parse(printed(all), sizes)).toEqual(expected);
    }));

  test("that is damaged has only numbers where they belong, or is an error", () =>
    holds(fc.tuple(damaged(entries.map(printed)), chunking), async ([bytes, sizes]) => {
      const outcome = await (async () => parse(bytes, sizes))().catch((error) => error);
      if (outcome instanceof EnvError) return;
      for (const { size, mode, mtimeMs } of outcome) expect(size + mode + mtimeMs).not.toBeNaN();
    }));
});

test("adb's packets pass under any chunking, up to the first whose length is impossible", () =>
  holds(
    fc.tuple(fc.array(fc.nat(300)), fc.boolean(), chunking),
    async ([lengths, isImpossible, sizes]) => {
      const packets = lengths.map((length) => [
        Buffer.of(1, length & 255, length >> 8, 0, 0),
        Buffer.alloc(length, 255),
      ]);
      const bytes = Buffer.concat([...packets.flat(), Buffer.alloc(isImpossible ? 5 : 0, 1)]);
      const passed = buffer(withPacketLimit({ readable: ReadableStream.from(streamOf(bytes, sizes)) }).readable);
      expect(
        await passed.then(
          (all) => all.equals(bytes),
          () => "refused",
        ),
      ).toBe(isImpossible ? "refused" : true);
    },
    3,
  ));

describe("Docker's frames", () => {
  const frames = fc.array(fc.tuple(fc.constantFrom(1, 2), anyBytes));
  const encode = (all) =>
    Buffer.concat(all.flatMap(([stream, bytes]) => [Buffer.of(stream, 0, 0, 0, 0, 0, 0, bytes.length), bytes]));
  function split(bytes, sizes) {
    const seen = [];
    const demultiplexer = new Demultiplexer((stream, part) => seen.push(...[...part].map((byte) => stream + byte)));
    try {
      for (const chunk of cut(bytes, sizes)) demultiplexer.push(chunk);
    } catch (error) {
      expect(error.message).toMatch(/other than an exec's output/);
      seen.push("refused");
    }
    return seen;
  }

  test("give each byte to its stream, in order, under any chunking", () =>
    holds(fc.tuple(frames, chunking), ([all, sizes]) => {
      const expected = all.flatMap(([stream, bytes]) =>
        [...bytes].map((byte) => (stream === 1 ? "stdout" : "stderr") + byte),
      );
      expect(split(encode(all), sizes)).toEqual(expected);
    }));

  test("that are damaged mean the same under any chunking", () =>
    holds(fc.tuple(damaged(frames.map(encode)), chunking), ([bytes, sizes]) => {
      expect(split(bytes, sizes)).toEqual(split(bytes, [bytes.length]));
    }));
});

test("a misshapen status from Kubernetes ends its exec with a code or an error, and throws nothing", () => {
  const status = { status: "Failure", message: "m", details: { causes: [{ reason: "ExitCode", message: "3" }] } };
  return holds(misshapen(status), async (value) => {
    const socket = Object.assign(new EventEmitter(), { terminate: () => socket.emit("close") });
    const channel = new ExecChannel(socket, { intervalMs: 60_000 });
    socket.emit("message", Buffer.from(`\x03${JSON.stringify(value)}`));
    const outcome = await channel.exited.catch((error) => error);
    expect(outcome instanceof Error || Number.isInteger(outcome)).toBe(true);
  });
});

describe("envd's messages", () => {
  const messages = fc.array(
    fc.oneof(
      fc.record({ start: fc.record({ pid: fc.integer({ min: 1 }) }) }),
      fc.record({ data: fc.record({ stdout: fc.base64String() }) }),
      fc.record({ end: fc.record({ exitCode: fc.integer(), status: fc.string({ unit: "grapheme" }) }) }),
      fc.constant({ keepalive: {} }),
    ),
  );
  const encode = (events) => Buffer.concat(events.map((event) => envelope({ event })));
  async function read(bytes, sizes) {
    const all = [];
    for await (const message of messagesOf(streamOf(bytes, sizes))) all.push(message);
    return all;
  }

  test("are read as they were sent, under any chunking", () =>
    holds(fc.tuple(messages, chunking), async ([events, sizes]) => {
      expect(await read(encode(events), sizes)).toEqual(events.map((event) => ({ event })));
    }));

  test("that are damaged or misshapen have fields of their types, or are refused", () => {
    const event = { start: { pid: 5 }, data: { stdout: "", stderr: "", pty: "" }, end: { exitCode: 1, status: "" } };
    const wire = fc.oneof(
      damaged(messages.map(encode)),
      misshapen({ event }).map((message) => envelope(message ?? null)),
    );
    return holds(fc.tuple(wire, chunking), async ([bytes, sizes]) => {
      const outcome = await read(bytes, sizes).catch((error) => error);
      if (outcome instanceof Error) return expect(outcome.message).toMatch(/not a sandbox/);
      for (const { event } of outcome) {
        const { start, data, end } = event ?? {};
        for (const text of [data?.stdout, data?.stderr, data?.pty, end?.status])
          expect(text ?? "").toBeTypeOf("string");
        for (const number of [start ? start.pid : 0, end?.exitCode ?? 0]) expect(Number.isInteger(number)).toBe(true);
      }
    });
  });
});

describe("adb's list of devices", () => {
  const devices = fc.array(
    fc.record({
      serial: fc.stringMatching(/^[\w.:-]{1,30}( \(2\)\._adb-tls-connect\._tcp| serial number\))?$/),
      state: fc.constantFrom("device", "offline", "unauthorized", "recovery", "no permissions"),
      model: fc.option(fc.stringMatching(/^\w{1,9}$/), { nil: undefined }),
      port: fc.constantFrom("", " usb:1-2", " 1-2.4"),
      transportId: fc.bigInt(1n, 2n ** 64n - 1n),
    }),
  );
  const advice =
    " (missing udev rules? user is in the plugdev group); see [http://developer.android.com/tools/device.html]";
  const print = ({ serial, state, model, port, transportId }) =>
    `${serial.padEnd(22)} ${state}${state === "no permissions" ? advice : ""}${port}${model ? ` product:p model:${model}` : ""} transport_id:${transportId}\n`;

  test("is read as the server prints it", () =>
    holds(devices, (all) => {
      expect(parseListing(all.map(print).join(""))).toEqual(all.map((device) => ({ ...device, port: undefined })));
    }));

  test("that is damaged gives a device for each line, or is an error", () =>
    holds(damaged(devices.map((all) => Buffer.from(all.map(print).join("")))).map(String), async (text) => {
      const outcome = await (async () => parseListing(text))().catch((error) => error);
      if (outcome instanceof EnvError) return;
      expect(outcome.filter(({ serial, state }) => serial && state)).toHaveLength(text.match(/[^\n]+/g)?.length ?? 0);
    }));

  test("is refused for a line far longer than any device's, which would take seconds to match", () => {
    expect(() => parseListing(`a${" ".repeat(60_000)}device transport_id:1\n`)).toThrow("Cannot read");
  });
});
