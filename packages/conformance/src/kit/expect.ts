import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { EnvError, ExecutionError, FileError, RemoteExecutionError, type Result } from "@execenv/core";
import { messageOf, show } from "@execenv/core/adapter";

type Answer<T, E> = Result<T, E> | Promise<Result<T, E>>;

/** For what has no event to wait for. Far above any honest delay, and below the time that a process lingers. */
const PATIENCE_MS = 20_000;

/** The value of a call that has to succeed. */
export async function must<T>(answer: Answer<T, unknown>): Promise<T> {
  const result = await answer;
  if (!result.ok) assert.fail(`A call that should succeed answered ${describeError(result.error)}`);
  return result.value;
}

/** Asserts that a call succeeds with exactly this value. */
export async function gives<T>(answer: Answer<T, unknown>, expected: T): Promise<void> {
  assert.deepEqual(await must(answer), expected);
}

/** The error of a call that has to fail with one of these codes. */
export async function fails<E extends EnvError>(answer: Answer<unknown, E>, ...codes: string[]): Promise<E> {
  const result = await answer;
  const expected = `Expected ${codes.join(" or ")}`;
  if (result.ok) assert.fail(`${expected}, but the call succeeded with ${preview(result.value)}.`);
  const { error } = result;
  assert.ok(codes.includes(error.code), `${expected}, but the call answered ${describeError(error)}`);
  const typed = [FileError, ExecutionError, RemoteExecutionError].some((type) => error instanceof type);
  assert.ok(typed, `The ${error.code} error is of none of the contract's classes.`);
  return error;
}

/** Compares bytes, and says where they part instead of printing them all. */
export function sameBytes(actual: Uint8Array, expected: Uint8Array): void {
  assert.ok(actual instanceof Uint8Array, `Expected bytes, not ${show(actual)}.`);
  if (Buffer.compare(actual, expected) === 0) return;
  const differing = expected.findIndex((byte, index) => byte !== actual[index]);
  const at = differing < 0 ? expected.length : differing;
  const near = (bytes: Uint8Array): string => Buffer.from(bytes.subarray(at, at + 8)).toString("hex") || "the end";
  assert.fail(`Got ${actual.length} of ${expected.length} bytes; at ${at}, ${near(actual)} is not ${near(expected)}.`);
}

/** Runs `check` on each entry in turn, and names the one that fails. */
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

export async function eventually(complaint: string, holds: () => boolean | Promise<boolean>): Promise<void> {
  const start = performance.now();
  while (!(await holds())) {
    assert.ok(performance.now() - start < PATIENCE_MS, complaint);
    await delay(50);
  }
}

/** For a promise that is awaited later: if the case fails first, its rejection must not end the process. */
export function started<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}

/** What a case threw, and the line of the case at which it did. */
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
