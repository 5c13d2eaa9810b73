import { deepEqual } from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import { unwrap } from "@execenv/core";
import type { FileEntryWithStats, SFTPWrapper } from "ssh2";
import type { Benchmark } from "../benchmark.ts";
import { compare, LONG_CALLS, trial } from "../compare.ts";
import { DELAY_MS } from "../rig.ts";

// The shape that suits SFTP best: every folder can be asked for at once, and its listing fits one reply.
const FOLDERS = 125;
const FILES_PER_FOLDER = 79;

/** Lists each folder as soon as it is known, with no limit on requests in flight. A listing includes each entry's stat. */
async function walkBySftp(sftp: SFTPWrapper, folder: string): Promise<string[]> {
  const entries = await promisify<string, FileEntryWithStats[]>(sftp.readdir.bind(sftp))(folder);
  const below = entries
    .filter(({ attrs }) => attrs.isDirectory())
    .map(({ filename }) => walkBySftp(sftp, `${folder}/${filename}`));
  return [...entries.map(({ filename }) => `${folder}/${filename}`), ...(await Promise.all(below)).flat()];
}

export const walk: Benchmark = {
  name: `ssh +${DELAY_MS} ms: walk of 10,000`,
  peer: "parallel SFTP",
  figure: "speed",
  target: { atLeast: 2.5, unit: "×" },
  async measure(rig) {
    const sshd = await rig.sshd();
    const paths: string[] = [];
    for (let index = 0; index < FOLDERS; index++) {
      const folder = `${sshd.cwd}/folder-${index}`;
      const files = Array.from({ length: FILES_PER_FOLDER }, (_, file) => `${folder}/file-${file}.txt`);
      mkdirSync(sshd.outside(folder));
      for (const file of files) writeFileSync(sshd.outside(file), "");
      paths.push(folder, ...files);
    }
    paths.sort();
    const check = (found: string[]) => deepEqual(found.sort(), paths);
    const env = await rig.sshEnv("delayed");
    const sftp = await rig.sftp("delayed");
    return compare(
      trial(
        () => env.walk(sshd.cwd),
        (result) => check(unwrap(result).entries.map(({ path }) => path)),
      ),
      trial(() => walkBySftp(sftp, sshd.cwd), check),
      LONG_CALLS,
    );
  },
};
