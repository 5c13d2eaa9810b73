import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { MIB } from "./data.ts";
import { sameBytes } from "./expect.ts";
import type { Fixture } from "./fixture.ts";

const MIN_MIB = 48;
/** More than the socket buffers on the way can hold: up to 36 MiB per connection, and six connections to a pod. */
const MAX_MIB = 256;

/** A command that writes output until back-pressure blocks it, for testing flow control. */
interface Flood {
  command: string;
  /** Asserts that the command blocks before it has written `MAX_MIB`, and tells it to end soon once unblocked. */
  assertBlocks(): Promise<void>;
  /** Asserts that `received` is exactly what the command wrote. */
  assertComplete(received: Uint8Array): Promise<void>;
}

export async function prepareFlood({ sh }: Fixture): Promise<Flood> {
  const block = randomBytes(MIB);
  await sh("cat >block; : >sent", { stdin: block });
  const sentMib = async (first: string = ":"): Promise<number> => Number(await sh(`${first}; wc -c <sent`));
  const isDone = `[ $i -ge ${MAX_MIB} ] || { [ $i -ge ${MIN_MIB} ] && [ -e enough ]; }`;
  return {
    command: `i=0; until ${isDone}; do cat block; echo >>sent; i=$((i + 1)); done`,
    async assertBlocks() {
      let [before, now] = [-1, await sentMib()];
      while (now > before) [before, now] = [now, await sentMib("sleep 1")];
      assert.ok(now < MAX_MIB, `The command wrote all ${MAX_MIB} MiB, though its reader had paused.`);
      await sh(": >enough");
    },
    async assertComplete(received) {
      sameBytes(received, Buffer.alloc((await sentMib()) * MIB, block));
    },
  };
}
