import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { scratch } from "../copy/trees.ts";

export const fixturePath = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));

export const fixtureText = (name) => readFileSync(fixturePath(name), "utf8");

export const fixtureJson = (name) => JSON.parse(fixtureText(`${name}.json`));

/** Unpacks an archive, with its modes and times, into a folder that goes with the test. */
export function unpack(context, name) {
  const folder = scratch(context);
  execFileSync("tar", ["-xpzf", fixturePath(`${name}.tar.gz`), "--no-same-owner", "-C", folder]);
  return folder;
}
