import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { MIB } from "./data.ts";
import { sameBytes } from "./expect.ts";
import type { Site } from "./site.ts";

const LEAST_MIB = 48;
/** More than the sockets on the way can hold. Linux lets each connection's grow to 36 MiB, and a pod's port is six away. */
const MOST_MIB = 256;

/** Output that goes on until something stops its writer. */
export interface Flood {
  command: string;
  /** Waits until the writer stands still, which must be before its end. Once it is read again, it soon ends. */
  stalls(): Promise<void>;
  isWhole(received: Uint8Array): Promise<void>;
}

export async function prepareFlood({ sh }: Site): Promise<Flood> {
  const block = randomBytes(MIB);
  await sh("cat >block; : >sent", { stdin: block });
  const sentMib = async (first: string = ":"): Promise<number> => Number(await sh(`${first}; wc -c <sent`));
  const isDone = `[ $i -ge ${MOST_MIB} ] || { [ $i -ge ${LEAST_MIB} ] && [ -e enough ]; }`;
  return {
    command: `i=0; until ${isDone}; do cat block; echo >>sent; i=$((i + 1)); done`,
    async stalls() {
      let [before, now] = [-1, await sentMib()];
      while (now > before) [before, now] = [now, await sentMib("sleep 1")];
      assert.ok(now < MOST_MIB, `The writer got rid of all ${MOST_MIB} MiB, though its reader had paused.`);
      await sh(": >enough");
    },
    async isWhole(received) {
      sameBytes(received, Buffer.alloc((await sentMib()) * MIB, block));
    },
  };
}
