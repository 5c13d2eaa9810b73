import { PassThrough } from "node:stream";
import { unwrap } from "@execenv/core";
import { expect, test, vi } from "vitest";
import { envOnChannels, spawnChannel } from "./own-transport.ts";
import { privateEnv, USERLANDS } from "./targets.ts";

const BLOCK_BYTES = 64 * 1024;
const WRITER = `head -c ${BLOCK_BYTES} /dev/zero >block; n=0
  until [ -e enough ] || [ $n = 4000 ]; do cat block; n=$((n + 1)); done; echo $n >&2`;

/** A stream whose reader has stopped, on a connection that could buffer all of its output. */
async function laggingStream(context, userland) {
  const { env: outside, target } = await privateEnv(context, { userland });
  const channels = [];
  const open = async (argv) => {
    const channel = spawnChannel(target, argv);
    channel.stdout = channel.stdout.pipe(new PassThrough({ highWaterMark: 2 ** 30 }));
    channels.push(channel);
    return channel;
  };
  const env = envOnChannels(context, target, { open, deepBuffers: true });
  const command = env.execStream(WRITER);
  const events = command[Symbol.asyncIterator]();
  const first = await events.next();
  const stopped = async () => unwrap(await outside.exec("cat /proc/[0-9]*/stat")).stdout.split("(cat) T").length - 1;
  const expectStopped = (count) => vi.waitFor(async () => expect(await stopped()).toBe(count), { timeout: 20_000 });

  async function expectEveryByte() {
    unwrap(await outside.writeFile("enough", ""));
    let [bytes, blocks, event] = [0, "", first.value];
    for (; "data" in event; event = (await events.next()).value) {
      if (event.type === "stdout") bytes += event.data.length;
      else blocks += Buffer.from(event.data).toString();
    }
    expect([event, bytes]).toEqual([{ type: "exit", exitCode: 0 }, Number(blocks) * BLOCK_BYTES]);
  }
  return { outside, channels, expectStopped, expectEveryByte };
}

test.concurrent.for(USERLANDS)("on %s, a reader that lags behind deep buffers loses nothing", async (name, context) => {
  const { channels, expectStopped, expectEveryByte } = await laggingStream(context, name);
  // The third channel is the one that opens when a file shell is taken to stop the relays.
  await vi.waitFor(() => expect(channels.length).toBe(3), { timeout: 20_000 });
  await expectStopped(name === "mksh-toybox" ? 0 : 2);
  await expectEveryByte();
});

test.concurrent("the relays run again when the channel that paused them is lost", async (context) => {
  const { channels, expectStopped } = await laggingStream(context, "dash-gnu");
  await expectStopped(2);
  for (const channel of channels) channel.close();
  await expectStopped(0);
});

test.concurrent("the relays run again when the shell that paused them is killed", async (context) => {
  const { outside, expectStopped, expectEveryByte } = await laggingStream(context, "dash-gnu");
  await expectStopped(2);
  const table = unwrap(await outside.exec("cat /proc/[0-9]*/stat")).stdout;
  const parents = new Set([...table.matchAll(/\) \w (\d+)/g)].map(([, parent]) => parent));
  const fileShells = [...table.matchAll(/^(\d+) \(sh\) S 0 /gm)].filter(([, pid]) => !parents.has(pid));
  unwrap(await outside.exec(`kill -9 ${fileShells.map(([, pid]) => pid).join(" ")}`));
  await expectStopped(0);
  await expectEveryByte();
});
