import { deepEqual, equal } from "node:assert/strict";
import { appendFileSync, rmSync, statSync } from "node:fs";
import { unwrap } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { type CopyOptions, copyTree } from "@execenv/workspace";
import { execa } from "execa";
import type { Benchmark } from "../benchmark.ts";
import { askOnce } from "../child.ts";
import { compare, LONG_CALLS, median, type Trial, trial } from "../compare.ts";
import type { CopyCost, CopyRequest } from "../processes/copy.ts";
import { DELAY_MS, type Rig } from "../rig.ts";
import { SmallFiles } from "../small-files.ts";

const FILES = 10_000;
const DELAYED = `ssh +${DELAY_MS} ms`;
const FEW_CALLS = 3;

/** Creates a local tree of small files, and connects to an SSH server through the delaying proxy. */
async function setUp(rig: Rig) {
  const [sshd, env, host] = [await rig.sshd(), await rig.sshEnv("delayed"), await rig.connected(createHostEnv())];
  const files = new SmallFiles(rig.scratch(), FILES);
  const copy = async (to: string, options?: CopyOptions) => unwrap(await copyTree(host, files.root, env, to, options));
  let copies = 0;
  /** Each call gets a folder that is not there yet. */
  const firstCopy = (send: (to: string) => Promise<unknown>): Trial =>
    trial(
      async () => {
        const to = `${sshd.cwd}/copy-${copies++}`;
        await send(to);
        return sshd.outside(to);
      },
      (folder) => files.checkCopy(folder),
    );
  return { sshd, files, copy, firstCopy };
}

async function medianOf(run: () => Promise<number>): Promise<number> {
  const figures: number[] = [];
  while (figures.length < FEW_CALLS) figures.push(await run());
  return median(figures);
}

const againstTar = (connection: "open" | "new"): Benchmark => ({
  name: `${DELAYED}: copy of 10,000, tar's ssh ${connection}`,
  peer: "tar into ssh tar",
  figure: "time",
  target: { atMost: 1.5, unit: "×" },
  async measure(rig) {
    const { sshd, files, copy, firstCopy } = await setUp(rig);
    const ssh = ["-F", sshd.configFile, "-p", String((await rig.sshOptions("delayed")).port)];
    if (connection === "open") {
      ssh.push("-S", `${rig.scratch()}/master`);
      await execa("ssh", [...ssh, "-M", "-f", "-N", "lab"], { stdio: "ignore" });
      rig.own(ssh, () => execa("ssh", [...ssh, "-O", "exit", "lab"]));
    }
    const pipeline = 'from=$1 to=$2; shift 2; tar -C "$from" -cf - . | ssh "$@" lab "mkdir $to && tar -C $to -xf -"';
    const byTar = (to: string) => execa("sh", ["-c", pipeline, "sh", files.root, to, ...ssh]);
    return compare(firstCopy(copy), firstCopy(byTar), LONG_CALLS);
  },
});

const againstPutDirectory: Benchmark = {
  name: `${DELAYED}: copy of 10,000, against node-ssh`,
  peer: "putDirectory",
  figure: "speed",
  target: { atLeast: 10, unit: "×" },
  async measure(rig) {
    const { files, copy, firstCopy } = await setUp(rig);
    const client = await rig.nodeSsh("delayed");
    const put = firstCopy((to) => client.putDirectory(files.root, to, { concurrency: 64 }));
    return { ours: await medianOf(firstCopy(copy)), peer: await put() };
  },
};

const oneChanged: Benchmark = {
  name: `${DELAYED}: copy of 1 changed in 10,000`,
  peer: "the first copy",
  figure: "time",
  target: { under: 1, unit: "×" },
  async measure(rig) {
    const { sshd, files, copy, firstCopy } = await setUp(rig);
    const changed = files.paths[FILES / 2];
    const there = sshd.outside(`${sshd.cwd}/kept`);
    const stamps = (): bigint[] => files.paths.map((path) => statSync(`${there}/${path}`, { bigint: true }).ctimeNs);
    await copy("kept");
    const secondCopy: Trial = () => {
      const before = stamps();
      appendFileSync(`${files.root}/${changed}`, "more");
      return trial(
        () => copy("kept", { onlyChanged: true }),
        ({ entries, bytes }) => {
          deepEqual([entries, bytes], [1, statSync(`${files.root}/${changed}`).size]);
          const after = stamps();
          equal(files.paths.filter((_, at) => after[at] !== before[at]).join(), changed);
          files.checkCopy(there);
        },
      )();
    };
    return compare(secondCopy, firstCopy(copy), LONG_CALLS);
  },
};

const growth = (figure: keyof CopyCost): Benchmark => ({
  name: `ssh: ${figure}, copy of 100,000`,
  peer: "copy of 10,000",
  figure,
  target: { atMost: 10, unit: "×" },
  async measure(rig) {
    const [sshd, ssh] = [await rig.sshd(), await rig.sshOptions("loopback")];
    async function costOf(count: number): Promise<number> {
      const files = new SmallFiles(rig.scratch(), count);
      const to = `${sshd.cwd}/copy`;
      return medianOf(async () => {
        const cost = await askOnce<CopyCost>("copy", { ssh, from: files.root, to } satisfies CopyRequest);
        files.checkCopy(sshd.outside(to));
        rmSync(sshd.outside(to), { recursive: true });
        return cost[figure];
      });
    }
    return { peer: await costOf(FILES), ours: await costOf(10 * FILES) };
  },
});

export const copy: Benchmark[] = [
  againstTar("new"),
  againstTar("open"),
  againstPutDirectory,
  oneChanged,
  growth("time"),
  growth("memory"),
];
