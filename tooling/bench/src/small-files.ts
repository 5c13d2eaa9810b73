import { deepEqual, equal } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";

const FILES_PER_FOLDER = 100;
const FILE_BYTES = 1024;

/** A tree of small files on this machine. */
export class SmallFiles {
  readonly root: string;
  readonly paths: string[];

  constructor(root: string, count: number) {
    this.root = root;
    this.paths = Array.from({ length: count }, (_, at) => `folder-${Math.floor(at / FILES_PER_FOLDER)}/file-${at}.txt`);
    for (let at = 0; at < count / FILES_PER_FOLDER; at++) mkdirSync(`${root}/folder-${at}`);
    for (const path of this.paths) writeFileSync(`${root}/${path}`, randomBytes(FILE_BYTES / 2).toString("hex"));
  }

  /** Throws unless the folder holds these files and no others. */
  checkCopy(folder: string): void {
    equal(readdirSync(folder, { recursive: true }).length, this.paths.length + this.paths.length / FILES_PER_FOLDER);
    for (const path of this.paths) deepEqual(readFileSync(`${folder}/${path}`), readFileSync(`${this.root}/${path}`));
  }
}
