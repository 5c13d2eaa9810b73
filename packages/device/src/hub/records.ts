import { createHash } from "node:crypto";
import type { Logger } from "@execenv/core";
import { expecting, failure, messageOf, printable, type Rule, rules, show } from "@execenv/core/adapter";
import { forNow } from "../errors.ts";
import { deviceIdRule, nameRule, optional, shape } from "../rules.ts";
import type { HubStore } from "./types.ts";

const VERSION = 1;

export interface DeviceRecord {
  id: string;
  name: string;
  owner: string;
  workspaceRoot: string;
  /** The 32 bytes of an Ed25519 key, in base64url. */
  publicKey: string;
  enrolledAt: string;
  revokedAt?: string | undefined;
}

interface Kinds {
  devices: DeviceRecord;
  invites: { owner: string; expiresAt: string };
  sessions: { rootSessionId: string; deviceId: string };
}

const timeRule = expecting("a time", (value) => typeof value === "string" && !Number.isNaN(Date.parse(value)));
export const publicKeyRule: Rule = expecting(
  "an Ed25519 key",
  (value) => typeof value === "string" && /^[\w-]{43}$/.test(value),
);

const RECORD_RULES: Record<keyof Kinds, Rule> = {
  devices: shape<DeviceRecord>({
    id: deviceIdRule,
    name: nameRule,
    owner: nameRule,
    workspaceRoot: rules.string,
    publicKey: publicKeyRule,
    enrolledAt: timeRule,
    revokedAt: optional(timeRule),
  }),
  invites: shape<Kinds["invites"]>({ owner: nameRule, expiresAt: timeRule }),
  sessions: shape<Kinds["sessions"]>({ rootSessionId: nameRule, deviceId: deviceIdRule }),
};

/** The key of a code, which must not be stored, or of a session, whose id may be any text. */
export function hashOf(text: string): string {
  return createHash("sha256").update(text, "utf16le").digest("hex");
}

/** A store's text as typed, versioned records. What a store says of its failures goes to the log, and to no peer. */
export class Records {
  readonly #store: HubStore;
  readonly #logger: Required<Logger>;

  constructor(store: HubStore, logger: Required<Logger>) {
    this.#store = store;
    this.#logger = logger;
  }

  async get<Kind extends keyof Kinds>(kind: Kind, key: string): Promise<Kinds[Kind] | undefined> {
    const text = await this.#ask(() => this.#store.get(kind, key));
    if (text === undefined) return undefined;
    const record = fromJson(text);
    const problem = problemOf(record, kind, key);
    if (!problem) return record as Kinds[Kind];
    const name = `The hub's record ${show(`${kind}/${key}`)}`;
    this.#logger.error(`${name} ${problem}.`);
    throw forNow("device.record_damaged", `${name} cannot be read. The hub's log says why. Restore or replace it.`);
  }

  put<Kind extends keyof Kinds>(kind: Kind, key: string, record: Kinds[Kind]): Promise<void> {
    return this.#ask(() => this.#store.put(kind, key, `${JSON.stringify({ version: VERSION, ...record })}\n`));
  }

  remove(kind: keyof Kinds, key: string): Promise<boolean> {
    return this.#ask(() => this.#store.remove(kind, key));
  }

  keys(kind: keyof Kinds): Promise<string[]> {
    return this.#ask(() => this.#store.keys(kind));
  }

  /** Throws unless the store can be read, at a cost that does not grow with it. */
  async probe(): Promise<void> {
    await Promise.all(Object.keys(RECORD_RULES).map((kind) => this.#ask(() => this.#store.get(kind, "ready"))));
  }

  async #ask<T>(question: () => Promise<T>): Promise<T> {
    try {
      return await question();
    } catch (cause) {
      this.#logger.error(`The hub's store has failed: ${printable(messageOf(cause))}`);
      throw failure("device.store_failed", "The hub's store has failed. Its log says why.", { retryable: true, cause });
    }
  }
}

function fromJson(text: string): unknown {
  try {
    return JSON.parse(text.replace(/^\ufeff/, ""));
  } catch {
    return undefined;
  }
}

function problemOf(record: unknown, kind: keyof Kinds, key: string): string | undefined {
  if (record === undefined) return "is not JSON";
  const { version, id } = Object(record) as { version?: unknown; id?: unknown };
  if (version !== VERSION) return `has version ${show(version)}, and this release reads ${VERSION}`;
  return RECORD_RULES[kind](record) ?? (kind === "devices" && id !== key ? "is that of another device" : undefined);
}
