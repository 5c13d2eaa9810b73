import { randomBytes } from "node:crypto";
import { AwsClient } from "aws4fetch";
import { routeInto, startDaemonBox } from "../boxes/daemon-box.ts";
import { LOOPBACK } from "../network/loopback.ts";
import { condaObstacle, installConda } from "../programs/conda.ts";
import { install as installBoxes } from "../programs/install.ts";
import { variablesOf } from "../state/records.ts";
import { waitUntil } from "../system/wait.ts";
import type { BackEnd } from "./back-end.ts";

/** The S3 server that is up. It takes path-style addresses: `endpoint/bucket/key`. */
export interface LabS3 {
  endpoint: string;
  region: string;
  /** Exists already, and is shared by all tests. */
  bucket: string;
  accessKeyId: string;
  secretAccessKey: string;
}

const SEAWEEDFS = ["seaweedfs=4.18"];
const S3_PORT = 8333;

const install = () => Promise.all([installConda(SEAWEEDFS), installBoxes()]);

export const s3: BackEnd = {
  lanes: [],
  obstacle: () => condaObstacle(SEAWEEDFS),
  install,
  async start(onBox) {
    const [conda] = await install();
    const [accessKeyId, secretAccessKey] = ["lab", randomBytes(16).toString("hex")];
    // Without a configured identity, SeaweedFS would accept unsigned requests.
    const credentials = [{ accessKey: accessKeyId, secretKey: secretAccessKey }];
    const identities = [{ name: "lab", credentials, actions: ["Admin", "Read", "Write", "List", "Tagging"] }];
    const box = await startDaemonBox("s3", { programs: { conda }, config: { "s3.json": { identities } } });
    onBox(box);
    const endpoint = `http://${LOOPBACK}:${await routeInto(box, S3_PORT)}`;
    const [region, bucket] = ["us-east-1", "lab"];
    await createBucket({ endpoint, region, bucket, accessKeyId, secretAccessKey });
    const variables = {
      LAB_S3_ENDPOINT: endpoint,
      LAB_S3_REGION: region,
      LAB_S3_BUCKET: bucket,
      LAB_S3_ACCESS_KEY_ID: accessKeyId,
      LAB_S3_SECRET_ACCESS_KEY: secretAccessKey,
    };
    return { lanes: {}, variables };
  },
};

async function createBucket({ endpoint, bucket, ...account }: LabS3): Promise<void> {
  const client = new AwsClient({ ...account, service: "s3", retries: 0 });
  async function succeeds(method: string, key: string, body: string | null = null): Promise<boolean> {
    const signal = AbortSignal.timeout(60_000);
    const response = await client.fetch(`${endpoint}/${bucket}${key}`, { method, body, signal });
    await response.arrayBuffer();
    return response.ok;
  }
  await waitUntil("S3 to make a bucket", () => succeeds("PUT", ""));
  // The port opens before any volume can be written.
  await waitUntil("S3 to store an object", () => succeeds("PUT", "/.ready", "ready"));
  await waitUntil("S3 to delete an object", () => succeeds("DELETE", "/.ready"));
}

/** A test must first call `needs(context, "s3")`. */
export function labS3(): LabS3 {
  const variable = variablesOf("s3");
  return {
    endpoint: variable("LAB_S3_ENDPOINT"),
    region: variable("LAB_S3_REGION"),
    bucket: variable("LAB_S3_BUCKET"),
    accessKeyId: variable("LAB_S3_ACCESS_KEY_ID"),
    secretAccessKey: variable("LAB_S3_SECRET_ACCESS_KEY"),
  };
}
