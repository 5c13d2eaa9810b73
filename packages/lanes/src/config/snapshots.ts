import { resolve } from "node:path";
import { serviceUrl } from "@execenv/core/adapter";
import type { ClientVariables } from "@execenv/core/internal";
import { KEY_SEGMENT, type S3Settings } from "@execenv/sessions/internal";
import type { Entry } from "./entry.ts";
import { expandHome } from "./home.ts";
import { laneRules, MIN_LEASE_MS, type SnapshotsConfig, snapshotsRules } from "./keys.ts";
import { readSection } from "./values.ts";
import type { Variables } from "./variables.ts";

const DEFAULT_KEEP = 3;
const DEFAULT_LEASE_MS = 60_000;
const S3_KEYS = ["endpoint", "region", "accessKeyId", "secretAccessKey", "sessionToken", "allowHttp"];
const KEY_VARIABLES = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
const ENDPOINT_VARIABLES = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"];
const REGION_VARIABLES = ["AWS_REGION", "AWS_DEFAULT_REGION"];

/** The client's environment variables that a store in S3 reads. */
export const S3_VARIABLES: ClientVariables = {
  settings: [...ENDPOINT_VARIABLES, ...REGION_VARIABLES],
  secrets: KEY_VARIABLES,
};

/** A lane's `snapshots`, checked, and with the defaults filled in. */
export interface SnapshotSettings {
  /** A folder's path, or a bucket. `fallback` gives the access key from the environment variables. */
  store: string | (S3Settings & { fallback: S3Settings["credentials"] });
  /** Identifies the store: lanes that share a store have the same `storeId`. */
  storeId: string;
  keep: number;
  exclude: readonly string[];
  maxBytes: number | undefined;
  leaseMs: number;
  /** The secret parts of the keys that the store may be opened with. */
  secrets: readonly string[];
}

/** `envLeaseMs` is the lane's option `leaseMs`. After a crash, the session need not stay locked for longer than its sandbox lives. */
export function readSnapshots(entry: Entry, envLeaseMs: unknown, variables: Variables): SnapshotSettings | undefined {
  const given = readSection(entry, laneRules.snapshots, variables);
  if (!given) return undefined;
  const { store: address, keep = DEFAULT_KEEP, exclude = [], maxBytes } = given;
  if (address === undefined) throw entry.at("store").mismatch("a folder, or s3://bucket/prefix");
  const leaseMs = given.leaseMs ?? Math.max(Math.min(Number(envLeaseMs ?? Infinity), DEFAULT_LEASE_MS), MIN_LEASE_MS);
  const common = { keep, exclude, maxBytes, leaseMs };
  if (/^s3:\/\//i.test(address)) {
    const store = readBucket(entry, given, variables);
    const fromVariables = KEY_VARIABLES.slice(1).map((name) => variables.get(name));
    const secrets = [given.secretAccessKey, given.sessionToken, ...fromVariables].flatMap((secret) => secret || []);
    return { ...common, store, storeId: `${store.url}/${store.prefix}`, secrets };
  }
  if (/^\s|^[a-z][a-z\d+.-]+:[/\\]/i.test(address)) {
    throw entry.at("store").error('Must be a folder, or s3://bucket/prefix. A server\'s address goes in "endpoint".');
  }
  const stray = entry.fields().find(({ name }) => S3_KEYS.includes(name));
  if (stray) throw stray.error('It is for a store that starts with "s3://", and this one is a folder.');
  const store = resolve(entry.origin.folder, expandHome(address));
  return { ...common, store, storeId: store, secrets: [] };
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
  const region = given.region ?? REGION_VARIABLES.map((name) => variables.get(name)).find(Boolean) ?? "us-east-1";
  if (snapshotsRules.region(region))
    throw entry.at("region").error("The variable AWS_REGION or AWS_DEFAULT_REGION is not a valid region.");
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
    credentials: credentialsOf(accessKeyId, secretAccessKey, sessionToken),
    fallback: credentialsOf(...KEY_VARIABLES.map((name) => variables.get(name))),
  };
}

function readEndpoint(entry: Entry, given: Partial<SnapshotsConfig>, variables: Variables): string | undefined {
  const variable = ENDPOINT_VARIABLES.find((name) => variables.get(name));
  const endpoint = given.endpoint ?? (variable && variables.get(variable));
  if (endpoint === undefined) return undefined;
  const rule = serviceUrl('The key goes in "accessKeyId" and "secretAccessKey"');
  const secured = endpoint.replace(/^http:/i, "https:");
  const problem = rule(given.allowHttp ? secured : endpoint);
  if (!problem) return new URL(endpoint).href.replace(/\/+$/, "");
  const subject = given.endpoint === undefined ? `The variable ${variable}` : "It";
  throw entry.at("endpoint").error(`${subject} ${problem}.${rule(secured) ? "" : ' Or set "allowHttp: true".'}`);
}

/** A bucket with a dot in its name does not match Amazon's wildcard certificate, so its name goes in the URL's path. */
function amazonUrl(bucket: string, region: string): string {
  const host = `s3.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`;
  return /^[a-z\d-]+$/.test(bucket) ? `https://${bucket}.${host}` : `https://${host}/${bucket}`;
}

function credentialsOf(
  accessKeyId?: string,
  secretAccessKey?: string,
  sessionToken?: string,
): S3Settings["credentials"] {
  return accessKeyId && secretAccessKey ? () => ({ accessKeyId, secretAccessKey, sessionToken }) : undefined;
}
