import { createHash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";

/** Names are read as Latin-1, which keeps every byte. This escapes those that are not printable ASCII. */
const escaped = (name) => name.replace(/[^ -$&-~]/g, (byte) => `%${Buffer.from(byte, "latin1").toString("hex")}`);

/** All that a snapshot promises to keep of a local folder, by path. No part of execenv is used to read it. */
export function listFolder(root, folder = "") {
  const bytesOf = (path) => Buffer.concat([Buffer.from(root), Buffer.from(`/${path}`, "latin1")]);
  const listing = {};
  for (const name of readdirSync(bytesOf(folder), "latin1").toSorted()) {
    const path = folder + name;
    const stats = lstatSync(bytesOf(path));
    const modeAndTime = `${(stats.mode & 0o7777).toString(8)} ${Math.floor(stats.mtimeMs / 1000)}`;
    if (stats.isSymbolicLink()) {
      listing[escaped(path)] = `link ${escaped(readlinkSync(bytesOf(path), "latin1"))}`;
    } else if (stats.isDirectory()) {
      Object.assign(listing, { [escaped(path)]: `folder ${modeAndTime}` }, listFolder(root, `${path}/`));
    } else {
      const content = readFileSync(bytesOf(path));
      listing[escaped(path)] = `file ${modeAndTime} ${createHash("sha256").update(content).digest("hex")}`;
    }
  }
  return listing;
}
