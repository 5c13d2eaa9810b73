import { type ExecutionEnv, unwrap, wrapEnv } from "@execenv/core";
import { guardEnv } from "@execenv/guard";
import { needs } from "@execenv/lab";
import { test } from "vitest";
import { createLaneEnv } from "../conformance/lanes.ts";
import { IS_THOROUGH } from "../extent.ts";

const CALLS = IS_THOROUGH ? 2000 : 500;
/** A race depends on chance, so the test keeps calling, up to this limit, until it has seen the outcomes that it checks. */
const MAX_CALLS = 20_000;
const BATCH = 100;
const AT_ONCE = 4;

/** `ws/d` is in turn the folder, nothing, the link, and nothing. A write that finds nothing there makes a stray folder. */
const SWAP = `cd ws; echo started; turns=0
while [ $((turns += 1)) -le 1000000 ]; do
  for each in folder link; do
    mv -T $each d || { mv -T d stray-$each-$turns; mv -T $each d; } && mv -T d $each
  done
done 2>/dev/null`;

/** Reads and writes below `ws/d` while it is swapped, until `isEnough`. */
async function race(env: ExecutionEnv, guard, isEnough) {
  const top = unwrap(await env.createTempDir());
  const tree = "mkdir -p ws/folder out && printf in >ws/folder/f && printf out >out/f && ln -s ../out ws/link";
  unwrap(await env.exec(tree, { cwd: top }));
  const guarded = guard({ roots: [`${top}/ws`], commands: "deny" });
  await using swapper = env.execStream(["sh", "-c", SWAP], { cwd: top });
  await swapper[Symbol.asyncIterator]().next();

  const tally = { calls: 0, readInside: 0, written: 0, refused: 0, readOutside: 0, writtenOutside: 0, others: [] };
  async function call(index) {
    const path = `${top}/ws/d/${index % 2 ? "f" : `new-${index % 20}`}`;
    const result = await (index % 2 ? guarded.readTextFile(path) : guarded.writeFile(path, "x"));
    if (result.ok) tally[{ in: "readInside", out: "readOutside" }[result.value] ?? "written"]++;
    else if (["policy_denied", "path_changed"].includes(result.error.code)) tally.refused++;
    else if (!["not_found", "already_exists"].includes(result.error.code)) tally.others.push(result.error.message);
  }
  while (tally.calls < MAX_CALLS && !isEnough(tally)) {
    const end = tally.calls + BATCH;
    const caller = async () => {
      while (tally.calls < end) await call(tally.calls++);
    };
    await Promise.all(Array.from({ length: AT_ONCE }, caller));
    tally.writtenOutside = unwrap(await env.listDir(`${top}/out`)).length - 1;
  }
  return tally;
}

test.for(["host", "ssh", "docker", "device"])(
  "on %s, a folder that keeps turning into a link leads no guarded call outside, as it does one that checks and then acts",
  { timeout: 300_000 },
  async (lane, context) => {
    needs(context, lane);
    const { expect } = context;
    await using env = createLaneEnv(lane);

    const isProof = ({ calls, readInside, written, refused }) =>
      calls >= CALLS && Math.min(readInside, written, refused) > 0;
    const tally = await race(env, (policy) => guardEnv(env, policy), isProof);
    expect(tally).toMatchObject({ readOutside: 0, writtenOutside: 0, others: [] });
    expect(tally).toSatisfy(isProof);

    const unpinned = wrapEnv(env, { supports: () => false }, { unlisted: "forward" });
    const isCaught = ({ readOutside, writtenOutside }) => readOutside + writtenOutside > 0;
    expect(await race(env, (policy) => guardEnv(unpinned, { ...policy, checkThenAct: true }), isCaught)).toSatisfy(
      isCaught,
    );
  },
);
