import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { createChannel } from "../src/exec/channel.ts";
import { Demultiplexer } from "../src/exec/demultiplexer.ts";

function frame(stream, payload) {
  const header = Buffer.from([stream, 0, 0, 0, 0, 0, 0, 0]);
  header.writeUInt32BE(payload.length, 4);
  return Buffer.concat([header, Buffer.from(payload)]);
}

test("frames give the same streams however they are cut into chunks", () => {
  const wire = Buffer.concat([frame(1, "one"), frame(2, ""), frame(2, "two".repeat(100)), frame(1, "\x01\0\0\0")]);
  for (let size = 1; size <= wire.length; size++) {
    const got = { stdout: "", stderr: "" };
    const demultiplexer = new Demultiplexer((name, bytes) => (got[name] += bytes));
    for (let start = 0; start < wire.length; start += size) demultiplexer.push(wire.subarray(start, start + size));
    expect(got).toEqual({ stdout: "one\x01\0\0\0", stderr: "two".repeat(100) });
  }
});

test("a reader that pauses stops the connection, and then gets every byte and the status", async () => {
  const connection = new PassThrough();
  const channel = createChannel(connection, async () => 7);
  const piece = "x".repeat(2 ** 16);
  for (let count = 0; count < 64; count++) connection.write(frame(1, piece));
  connection.end();
  await nextTurn();
  expect(channel.stdout.readableLength).toBeLessThanOrEqual(2 * piece.length);
  expect((await text(channel.stdout)).length).toBe(64 * piece.length);
  expect(await channel.exited).toBe(7);
});

test("bytes that are no frames end the channel with an error, and are not output", async () => {
  const connection = new PassThrough();
  const channel = createChannel(connection, async () => 0);
  connection.write("HTTP/1.1 502 Bad Gateway");
  await expect(channel.exited).rejects.toThrow("something other than an exec's output");
  expect(await text(channel.stdout)).toBe("");
});

test("a channel that we close does not ask for a status", async () => {
  const connection = new PassThrough();
  const channel = createChannel(connection, async () => 0);
  await channel.close();
  expect(connection.destroyed).toBe(true);
  expect(await channel.exited).toBeUndefined();
});
