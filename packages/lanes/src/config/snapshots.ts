import { resolve } from "node:path";
import { expecting, rules, serviceUrl } from "@execenv/core/adapter";
import type { S3Settings } from "@execenv/sessions/store";
import { KEY_SEGMENT } from "@execenv/sessions/store";
import { globProblem } from "@execenv/workspace/internal";
import type { Entry } from "./entry.ts";
import { expandHome } from "./home.ts";
import { readSection, type Section } from "./section.ts";
import type { SnapshotsConfig } from "./shape.ts";
import type { Variables } from "./variables.ts";

const DEFAULT_KEEP = 3;
const MAX_KEEP = 1000;
const DEFAULT_LEASE_MS = 60_000;
const MIN_LEASE_MS = 1000;
const S3_KEYS = ["endpoint", "region", "accessKeyId", "secretAccessKey", "sessionToken", "allowHttp"];
const KEY_VARIABLES = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

/** A lane's `snapshots`, checked and completed. */
export interface SnapshotSettings {
  /** A folder's path, or a bucket. `fallback` gives the key that the variables hold. */
  store: string | (S3Settings & { fallback: S3Settings["credentials"] });
  /** Equal for lanes that share a store. */
  place: string;
  keep: number;
  exclude: readonly string[];
  maxBytes: number | undefined;
  leaseMs: number;
  /** The secret parts of the keys that the store may be opened with. */
  secrets: readonly string[];
}

const regionRule = expecting('a region, as in "eu-west-1"', (value) => /^[a-z\d][a-z\d-]*$/i.test(String(value)));

export const snapshotsSection: Section<SnapshotsConfig> = {
  example: "{ store: s3://bucket/prefix }",
  fields: {
    store: { kinds: ["string"], rule: rules.path },
    keep: { kinds: ["number"], rule: rules.integer(1, MAX_KEEP) },
    exclude: { kinds: ["strings"], rule: rules.listOf((glob) => rules.path(glob) ?? globProblem(glob as string)) },
    maxBytes: { kinds: ["number"], rule: rules.integer(1) },
    leaseMs: { kinds: ["number"], rule: rules.integer(MIN_LEASE_MS) },
    endpoint: { kinds: ["string"] },
    region: { kinds: ["string"], rule: regionRule },
    accessKeyId: { kinds: ["string"], rule: rules.text },
    secretAccessKey: { kinds: ["string"], rule: rules.text },
    sessionToken: { kinds: ["string"] },
    allowHttp: { kinds: ["boolean"] },
  },
};

/** `envLeaseMs` is the lane's own: a session need not stay busy for longer than its sandbox outlives a crash. */
export function readSnapshots(entry: Entry, envLeaseMs: unknown, variables: Variables): SnapshotSettings | undefined {
  const given = readSection(entry, snapshotsSection, variables);
  if (!given) return undefined;
  const { store: address, keep = DEFAULT_KEEP, exclude = [], maxBytes } = given;
  if (address === undefined) throw entry.at("store").mismatch("a folder, or s3://bucket/prefix");
  const leaseMs = given.leaseMs ?? Math.max(Math.min(Number(envLeaseMs ?? Infinity), DEFAULT_LEASE_MS), MIN_LEASE_MS);
  const common = { keep, exclude, maxBytes, leaseMs };
  if (/^s3:\/\//i.test(address)) {
    const store = readBucket(entry, given, variables);
    const parts = [
      given.secretAccessKey,
      given.sessionToken,
      ...KEY_VARIABLES.slice(1).map((name) => variables.get(name)),
    ];
    return {
      ...common,
      store,
      place: `${store.url}/${store.prefix}`,
      secrets: parts.filter((part) => !!part) as string[],
    };
  }
  if (/^\s|^[a-z][a-z\d+.-]+:[/\\]/i.test(address)) {
    throw entry.at("store").error('Must be a folder, or s3://bucket/prefix. A server\'s address goes in "endpoint".');
  }
  const stray = entry.fields().find(({ name }) => S3_KEYS.includes(name));
  if (stray) throw stray.error('It is for a store that starts with "s3://", and this one is a folder.');
  const store = resolve(entry.origin.folder, expandHome(address));
  return { ...common, store, place: store, secrets: [] };
}

function readBucket(
  entry: Entry,
  given: Partial<SnapshotsConfig>,
  variables: Variables,
): Exclude<SnapshotSettings["store"], string> {
  const [bucket = "", ...segments] = (given.store ?? "").slice("s3://".length).replace(/\/$/, "").split("/");
  if (![bucket, ...segments].every((segment) => KEY_SEGMENT.test(segment))) {
    const rule = 'start with a letter or a digit, and hold only those, ".", "_" and "-"';
    throw entry.at("store").error(`The bucket and each part of the prefix must ${rule}.`);
  }
  const region = given.region ?? variables.get("AWS_REGION") ?? variables.get("AWS_DEFAULT_REGION") ?? "us-east-1";
  if (regionRule(region)) throw entry.at("region").error("The variable AWS_REGION or AWS_DEFAULT_REGION is no region.");
  const { accessKeyId, secretAccessKey, sessionToken } = given;
  if (!accessKeyId !== !secretAccessKey || (sessionToken && !accessKeyId)) {
    throw entry
      .at(accessKeyId ? "secretAccessKey" : "accessKeyId")
      .error("Missing. Give both halves of the key, or neither.");
  }
  const endpoint = readEndpoint(entry, given, variables);
  return {
    bucket,
    prefix: segments.map((segment) => `${segment}/`).join(""),
    url: endpoint ? `${endpoint}/${bucket}` : amazonUrl(bucket, region),
    region,
    credentials: keyOf(accessKeyId, secretAccessKey, sessionToken),
    fallback: keyOf(...KEY_VARIABLES.map((name) => variables.get(name))),
  };
}

function readEndpoint(entry: Entry, given: Partial<SnapshotsConfig>, variables: Variables): string | undefined {
  const variable = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"].find((name) => variables.get(name));
  const endpoint = given.endpoint ?? (variable && variables.get(variable));
  if (endpoint === undefined) return undefined;
  const rule = serviceUrl('The key goes in "accessKeyId" and "secretAccessKey"');
  const secured = endpoint.replace(/^http:/i, "https:");
  const problem = rule(given.allowHttp ? secured : endpoint);
  if (!problem) return new URL(endpoint).href.replace(/\/+$/, "");
  const subject = given.endpoint === undefined ? `The variable ${variable}` : "It";
  throw entry.at("endpoint").error(`${subject} ${problem}.${rule(secured) ? "" : ' Or set "allowHttp: true".'}`);
}

/** A bucket with a dot in its name does not match the certificate of a host of its own. */
function amazonUrl(bucket: string, region: string): string {
  const host = `s3.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`;
  return /^[a-z\d-]+$/.test(bucket) ? `https://${bucket}.${host}` : `https://${host}/${bucket}`;
}

function keyOf(accessKeyId?: string, secretAccessKey?: string, sessionToken?: string): S3Settings["credentials"] {
  return accessKeyId && secretAccessKey ? () => ({ accessKeyId, secretAccessKey, sessionToken }) : undefined;
}
