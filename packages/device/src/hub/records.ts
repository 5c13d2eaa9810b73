import { createHash } from "node:crypto";
import type { Logger } from "@execenv/core";
import { failure, messageOf, printable, rules, show } from "@execenv/core/adapter";
import { optional, parseJson, structOf, type ValueOf } from "@execenv/core/internal";
import { retryableFailure } from "../errors.ts";
import { deviceIdRule, nameRule, publicKeyRule, stringRule } from "../rules.ts";
import type { HubStore } from "./types.ts";

const VERSION = 1;

const timeRule = stringRule("a time", (text) => !Number.isNaN(Date.parse(text)));

const RECORD_RULES = {
  devices: structOf({
    id: deviceIdRule,
    name: nameRule,
    owner: nameRule,
    workspaceRoot: rules.string,
    /** The 32 bytes of an Ed25519 key, in base64url. */
    publicKey: publicKeyRule,
    enrolledAt: timeRule,
    revokedAt: optional(timeRule),
  }),
  invites: structOf({ owner: nameRule, expiresAt: timeRule }),
  sessions: structOf({ rootSessionId: nameRule, deviceId: deviceIdRule }),
};
type RecordTypes = { [Kind in keyof typeof RECORD_RULES]: ValueOf<(typeof RECORD_RULES)[Kind]> };
export type DeviceRecord = RecordTypes["devices"];

/** Derives a store key from an invite code, which must not be stored, or from a session id, which may be any text. */
export function hashOf(text: string): string {
  return createHash("sha256").update(text, "utf16le").digest("hex");
}

/** Reads and writes validated, versioned records. A store's own error messages are logged, but never sent to peers. */
export class Records {
  readonly #store: HubStore;
  readonly #logger: Required<Logger>;

  constructor(store: HubStore, logger: Required<Logger>) {
    this.#store = store;
    this.#logger = logger;
  }

  async get<Kind extends keyof RecordTypes>(kind: Kind, key: string): Promise<RecordTypes[Kind] | undefined> {
    const text = await this.#callStore(() => this.#store.get(kind, key));
    if (text === undefined) return undefined;
    const record = parseJson(text.replace(/^\ufeff/, ""));
    const problem = findProblem(record, kind, key);
    if (!problem) return record as RecordTypes[Kind];
    const name = `The hub's record ${show(`${kind}/${key}`)}`;
    this.#logger.error(`${name} ${problem}.`);
    const message = `${name} cannot be read. The hub's log says why. Restore or replace it.`;
    throw retryableFailure("device.record_damaged", message);
  }

  put<Kind extends keyof RecordTypes>(kind: Kind, key: string, record: RecordTypes[Kind]): Promise<void> {
    return this.#callStore(() => this.#store.put(kind, key, `${JSON.stringify({ version: VERSION, ...record })}\n`));
  }

  remove(kind: keyof RecordTypes, key: string): Promise<boolean> {
    return this.#callStore(() => this.#store.remove(kind, key));
  }

  keys(kind: keyof RecordTypes): Promise<string[]> {
    return this.#callStore(() => this.#store.keys(kind));
  }

  /** Throws if the store is unreadable. It reads a fixed key of each kind, so its cost does not grow with the store. */
  async probe(): Promise<void> {
    await Promise.all(Object.keys(RECORD_RULES).map((kind) => this.#callStore(() => this.#store.get(kind, "ready"))));
  }

  async #callStore<T>(call: () => Promise<T>): Promise<T> {
    try {
      return await call();
    } catch (cause) {
      this.#logger.error(`The hub's store has failed: ${printable(messageOf(cause))}`);
      throw failure("device.store_failed", "The hub's store has failed. Its log says why.", { retryable: true, cause });
    }
  }
}

function findProblem(record: unknown, kind: keyof RecordTypes, key: string): string | undefined {
  if (record === undefined) return "is not JSON";
  const { version, id } = Object(record) as { version?: unknown; id?: unknown };
  if (version !== VERSION) return `has version ${show(version)}, and this release reads ${VERSION}`;
  return RECORD_RULES[kind](record) ?? (kind === "devices" && id !== key ? "is that of another device" : undefined);
}
