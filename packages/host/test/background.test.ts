import { unwrap } from "@execenv/core";
import { expect, test } from "vitest";
import { codeOf, inNewProcess, isAlive, openEnv } from "./fixtures.ts";

const MIB = 1024 * 1024;
/** Prints its own pid and that of an orphan in another POSIX session. Neither ends at TERM. */
const STUBBORN = "trap '' TERM; echo $$ $(setsid sleep 60 >/dev/null 2>&1 & echo $!); exec sleep 60";
const eventually = (read) => expect.poll(read, { timeout: 20_000 });
const pidsIn = (text) => text.match(/\d+/g).map(Number);

test.for([
  ["", ""],
  [" while destroy is at work", "void env.destroy();"],
])("an exit handler kills several commands and their orphans%s", async ([, beforeExit]) => {
  const [printed, ...answers] = await inNewProcess(`
    const env = createHostEnv();
    const ids = [];
    let printed = "";
    for (const _ of [1, 2]) {
      ids.push(unwrap(await env.startBackground(${JSON.stringify(STUBBORN)})));
      printed += unwrap(await env.pollBackground(ids.at(-1), { waitMs: 20_000 })).stdout;
    }
    process.on("exit", () => console.log(JSON.stringify([printed, ...[...ids, ...ids].map(env.killBackgroundNow)])));
    ${beforeExit}
    process.exit();`);
  expect(answers).toEqual(["killed", "killed", "already_gone", "already_gone"]);
  expect(pidsIn(printed)).toHaveLength(4);
  await eventually(() => pidsIn(printed).filter(isAlive)).toEqual([]);
});

test("killBackgroundNow says already_gone of a command whose end no poll has seen", async () => {
  const env = openEnv();
  const file = unwrap(await env.createTempFile());
  const id = unwrap(await env.startBackground('echo $$ >"$FILE"', { env: { FILE: file } }));
  await eventually(async () => unwrap(await env.readTextFile(file))).toMatch(/\n/);
  const [pid] = pidsIn(unwrap(await env.readTextFile(file)));
  await eventually(() => isAlive(pid)).toBe(false);
  expect(env.killBackgroundNow(id)).toBe("already_gone");
});

test("dispose withdraws a start that is still connecting", async () => {
  const env = openEnv();
  const starting = env.startBackground("sleep 60");
  await env.disposeBackgroundShells();
  expect([codeOf(await starting), unwrap(await env.listBackground())]).toEqual(["aborted", []]);
});

test("a start that is aborted on its way leaves no command", async () => {
  const env = openEnv();
  unwrap(await env.connect());
  const stop = new AbortController();
  const starting = env.startBackground("sleep 60", { abortSignal: stop.signal });
  queueMicrotask(() => stop.abort());
  expect((await starting).error).toMatchObject({ code: "aborted", mayHaveRun: true });
  await eventually(async () => unwrap(await env.listBackground())).toEqual([]);
});

test("a flood is held in bounded memory, and Node exits by itself after destroy", async () => {
  const { kept, dropped, held } = await inNewProcess(
    `const env = createHostEnv();
     const id = unwrap(await env.startBackground("head -c ${200 * MIB} /dev/zero; sleep 60 &"));
     let total = 0, last;
     do {
       last = unwrap(await env.pollBackground(id, { waitMs: 20_000 }));
       total += last.stdout.length + (last.dropped.stdout?.bytes ?? 0);
     } while (total < ${200 * MIB} && last.running);
     const all = unwrap(await env.pollBackground(id, { cursor: id + ":0:0" }));
     // Collect garbage twice: the second run waits for the first one's sweep to finish.
     gc(), gc();
     const held = process.memoryUsage().arrayBuffers;
     await env.destroy();
     return { kept: all.stdout.length, dropped: all.dropped.stdout.bytes, held };`,
    ["sh", "-c", 'exec "$0" --expose-gc "$@"'],
  );
  expect([kept, dropped]).toEqual([4 * MIB, 196 * MIB]);
  expect(held).toBeLessThan(20 * MIB);
});
