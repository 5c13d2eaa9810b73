import { randomBytes, randomUUID } from "node:crypto";
import { labS3, needs } from "@execenv/lab";
import { AwsClient } from "aws4fetch";
import { expect, test } from "vitest";

test("S3 stores and returns an object for a signed request, and for no other", async (context) => {
  needs(context, "s3");
  const { endpoint, bucket, ...account } = labS3();
  const client = new AwsClient({ ...account, service: "s3", retries: 0 });
  const url = `${endpoint}/${bucket}/${randomUUID()}`;
  const body = randomBytes(1024 * 1024);

  expect((await client.fetch(url, { method: "PUT", body })).status).toBe(200);
  expect(body.equals(Buffer.from(await (await client.fetch(url)).arrayBuffer()))).toBe(true);
  expect((await fetch(url)).status).toBe(403);
  expect((await new AwsClient({ ...account, service: "s3", secretAccessKey: "wrong" }).fetch(url)).status).toBe(403);
  await client.fetch(url, { method: "DELETE" });
  expect((await client.fetch(url)).status).toBe(404);
});
