import { createHmac, randomBytes } from "node:crypto";
import { appendFile, mkdir, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { messageOf } from "@execenv/core/adapter";
import { matchesHost } from "../config/patterns.ts";
import { badConfig, isNotFound } from "../errors.ts";
import { keyType } from "../key-blob.ts";

/** One line of a `known_hosts` file. */
export interface KnownHost {
  marker: string | undefined;
  hosts: string;
  key: Buffer;
  file: string;
  line: number;
}

/** Matches `[@marker] hosts type key`. As in `ssh`, only spaces and tabs separate the fields. */
const ENTRY =
  /^[ \t]*(?:@(revoked|cert-authority)[ \t]+)?([^ \t#@][^ \t]*)[ \t]+(\S+)[ \t]+([A-Za-z0-9+/]+=*)(?:[ \t\r]|$)/;

/** A missing file counts as empty, and malformed lines are skipped. */
export async function readKnownHosts(file: string): Promise<KnownHost[]> {
  return (await readIfPresent(file)).split("\n").flatMap((text, index) => {
    const [, marker, hosts, type = "", encoded = ""] = ENTRY.exec(text) ?? [];
    const key = Buffer.from(encoded, "base64");
    const typeMatches = keyType(key) === type.replace(/^rsa-sha2-(256|512)$/, "ssh-rsa");
    return hosts === undefined || !typeMatches ? [] : [{ marker, hosts, key, file, line: index + 1 }];
  });
}

export function isEntryFor(name: string, { hosts }: KnownHost): boolean {
  if (!hosts.startsWith("|1|")) return matchesHost(name, hosts);
  return hosts === hashName(name, Buffer.from(hosts.split("|")[2] ?? "", "base64"));
}

export async function recordHostKey(file: string, name: string, key: Buffer, hashed: boolean): Promise<void> {
  // Hash a name with special characters, or it would be read back as a pattern that matches other hosts.
  const hosts = hashed || /[\s*?!,#@|]/.test(name) ? hashName(name, randomBytes(20)) : name;
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  const lineBreak = /[^\n]$/.test(await readIfPresent(file)) ? "\n" : "";
  await appendFile(file, `${lineBreak}${hosts} ${keyType(key)} ${key.toString("base64")}\n`, { mode: 0o600 });
}

function hashName(name: string, salt: Buffer): string {
  return `|1|${salt.toString("base64")}|${createHmac("sha1", salt).update(name).digest("base64")}`;
}

/** An unreadable file is an error: ignoring it would make a changed host key look like a new one. */
async function readIfPresent(file: string): Promise<string> {
  try {
    return await readFile(file, "utf8");
  } catch (error) {
    if (isNotFound(error)) return "";
    throw badConfig(`Cannot read the known hosts in ${file}: ${messageOf(error)}.`, error);
  }
}
