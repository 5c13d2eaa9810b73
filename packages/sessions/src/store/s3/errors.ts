// No error here has a cause, or quotes more than the server's code: its messages repeat keys and signatures.
import type { EnvError } from "@execenv/core";
import { errorCode, failure } from "@execenv/core/adapter";
import { valueOf } from "./xml.ts";

const PASSING_CODES = ["RequestTimeout", "InternalError", "SlowDown", "XAmzContentSHA256Mismatch"];

/** An answer that is no success. */
export interface Refusal {
  status: number;
  /** Such as `NoSuchKey`, or "". */
  code: string;
}

export function refusalOf(status: number, body: string): Refusal {
  const code = valueOf(body, "Code") ?? "";
  return { status, code: /^[A-Z][A-Za-z\d]{2,40}$/.test(code) ? code : "" };
}

export function refused(store: string, action: string, { status, code }: Refusal): EnvError {
  const message = `Cannot ${action} the snapshot store ${store} (${`HTTP ${status} ${code}`.trim()}).`;
  if (code === "NoSuchBucket") {
    return failure("store.missing", `${message} Create the bucket, or correct "snapshots.store" or its "endpoint".`);
  }
  if (status >= 300 && status < 400) {
    const advice = 'Redirects are not followed: set the bucket\'s own "region" or "endpoint".';
    return failure("store.failed", `${message} ${advice}`, { reason: "redirect" });
  }
  if (status === 401 || status === 403 || /Token|Authorization/.test(code)) {
    const rights = "s3:ListBucket, s3:GetObject, s3:PutObject, s3:DeleteObject and s3:AbortMultipartUpload";
    return failure(
      "store.denied",
      `${message} Check the key, the region and this machine's clock. It needs ${rights}.`,
    );
  }
  const retryable = (status >= 500 && status !== 501) || status === 429 || PASSING_CODES.includes(code);
  const advice = retryable ? "Try again later." : 'Check that "endpoint" is an S3 server with conditional writes.';
  return failure("store.failed", `${message} ${advice}`, { reason: retryable ? "unavailable" : "refused", retryable });
}

export function unreachable(store: string, action: string, thrown: unknown): EnvError {
  const code = errorCode(thrown) || "no answer";
  const isTls = /CERT|SIGNATURE|ERR_SSL|ERR_TLS|EPROTO/.test(code);
  const advice = isTls
    ? "A private authority's certificate goes in NODE_EXTRA_CA_CERTS."
    : 'Check the network and "endpoint", and try again.';
  const details = { reason: isTls ? "tls" : "unreachable", retryable: !isTls };
  return failure("store.failed", `Cannot ${action} the snapshot store ${store} (${code}). ${advice}`, details);
}

export function badAnswer(store: string, problem: string): EnvError {
  const message = `The snapshot store ${store} does not answer as S3 does: ${problem}. Check its "endpoint".`;
  return failure("store.failed", message, { reason: "bad_answer" });
}
