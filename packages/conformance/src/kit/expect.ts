import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { EnvError, type ExecOutput, ExecutionError, FileError, RemoteExecutionError, type Result } from "@execenv/core";
import { messageOf, show } from "@execenv/core/adapter";

type MaybePending<T, E> = Result<T, E> | Promise<Result<T, E>>;

/** How long `eventually` polls. Far longer than a working env needs, but shorter than `LONG_SLEEP`. */
const EVENTUALLY_TIMEOUT_MS = 20_000;

/** Asserts that a call succeeds, and returns its value. */
export async function must<T>(call: MaybePending<T, unknown>): Promise<T> {
  const result = await call;
  if (!result.ok) assert.fail(`A call that should succeed answered ${describeError(result.error)}`);
  return result.value;
}

/** Asserts that a call succeeds with exactly this value. */
export async function gives<T>(call: MaybePending<T, unknown>, expected: T): Promise<void> {
  assert.deepEqual(await must(call), expected);
}

/** Asserts that a call fails with one of these codes, and returns the error. */
export async function fails<E extends EnvError>(call: MaybePending<unknown, E>, ...codes: string[]): Promise<E> {
  const result = await call;
  const expected = `Expected ${codes.join(" or ")}`;
  if (result.ok) assert.fail(`${expected}, but the call succeeded with ${preview(result.value)}.`);
  const { error } = result;
  assert.ok(codes.includes(error.code), `${expected}, but the call answered ${describeError(error)}`);
  const typed = [FileError, ExecutionError, RemoteExecutionError].some((type) => error instanceof type);
  assert.ok(typed, `The ${error.code} error is of none of the contract's classes.`);
  return error;
}

/** The whole result of a command that has exited, with no output dropped or left open. */
export function exited(exitCode: number, stdout: string = "", stderr: string = ""): ExecOutput {
  return { stdout, stderr, exitCode, dropped: {}, outputOpen: false };
}

/** Asserts that the bytes are equal. A failure shows only the first difference. */
export function sameBytes(actual: Uint8Array, expected: Uint8Array): void {
  assert.ok(actual instanceof Uint8Array, `Expected bytes, not ${show(actual)}.`);
  if (Buffer.compare(actual, expected) === 0) return;
  const differing = expected.findIndex((byte, index) => byte !== actual[index]);
  const at = differing < 0 ? expected.length : differing;
  const near = (bytes: Uint8Array): string => Buffer.from(bytes.subarray(at, at + 8)).toString("hex") || "the end";
  assert.fail(`Got ${actual.length} of ${expected.length} bytes; at ${at}, ${near(actual)} is not ${near(expected)}.`);
}

/** Runs `check` on each entry in order. A failure names the entry. */
export async function forEach<T>(
  entries: Readonly<Record<string, T>> | readonly T[],
  check: (entry: T, name: string) => Promise<unknown>,
): Promise<void> {
  for (const [name, entry] of Object.entries(entries)) {
    try {
      await check(entry, name);
    } catch (thrown) {
      throw new Error(`For ${Array.isArray(entries) ? preview(entry) : name}: ${describeFailure(thrown)}`);
    }
  }
}

/** Polls until `isTrue`, and fails with `message` if that takes too long. */
export async function eventually(message: string, isTrue: () => boolean | Promise<boolean>): Promise<void> {
  const start = performance.now();
  while (!(await isTrue())) {
    assert.ok(performance.now() - start < EVENTUALLY_TIMEOUT_MS, message);
    await delay(50);
  }
}

/** Prevents an unhandled rejection, which would end the process, if the case fails before it awaits this promise. */
export function awaitedLater<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}

/** Describes what a case threw, and adds the case's file and line if the stack trace has them. */
export function describeFailure(thrown: unknown, { locate = true } = {}): string {
  const text = thrown instanceof EnvError ? `A call threw ${describeError(thrown)}` : messageOf(thrown).trimEnd();
  const frames = locate && thrown instanceof Error ? (thrown.stack ?? "").replace(thrown.message, "") : "";
  const place = /cases\/[\w/-]+\.[jt]s:\d+/.exec(frames)?.[0];
  return place === undefined || text.includes("\nat cases/") ? text : `${text}\nat ${place}`;
}

function describeError(error: unknown): string {
  return `${error instanceof EnvError ? error.code : "an untyped error"}: ${messageOf(error)}`;
}

function preview(value: unknown): string {
  if (value instanceof Uint8Array) return `${value.length} bytes`;
  if (typeof value !== "object") return show(value);
  return JSON.stringify(value).slice(0, 300);
}
