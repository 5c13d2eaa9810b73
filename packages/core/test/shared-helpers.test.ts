import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, onTestFinished, test } from "vitest";
import { fileFailure, Slots } from "../dist/adapter.js";
import {
  Backoff,
  KeyedSlots,
  quote,
  quoteIfNeeded,
  quoteOnOneLine,
  readBody,
  restateFileError,
  retry,
  sendRequest,
  toResult,
} from "../dist/internal.js";

describe("shell quoting", () => {
  const words = ["", "plain", "it's", "a b", "$(id) `id` $& \\", "two\nlines\n", "~", "*", "-n"];

  test.each([quote, quoteIfNeeded, (word) => quoteOnOneLine(word, "nl")])(
    "a shell reads each word back (%#)",
    (quoted) => {
      const script = `nl='\n'; printf '%s\\0' ${words.map((word) => quoted(word)).join(" ")}`;
      expect(execFileSync("sh", ["-c", script], { encoding: "utf8" }).split("\0")).toEqual([...words, ""]);
    },
  );

  test("a word for one line holds no newline", () => {
    expect(quoteOnOneLine("a\nb", "nl")).not.toContain("\n");
  });
});

describe("semaphores", () => {
  test("a task that throws at once frees its slot", async () => {
    const lock = new Slots(1);
    await expect(lock.run(() => JSON.parse("{"))).rejects.toThrow(SyntaxError);
    expect(await lock.run(() => "next")).toBe("next");
  });

  test("tasks wait only for those of their own key, and an aborted one never runs", async () => {
    const locks = new KeyedSlots(1);
    const order = [];
    let finish;
    const first = locks.run("a", () => new Promise((resolve) => (finish = resolve)));
    const aborted = locks.run("a", () => order.push("aborted"), AbortSignal.abort());
    const second = locks.run("a", () => order.push("a"));
    await expect(aborted).rejects.toMatchObject({ code: "aborted" });
    await locks.run("b", () => order.push("b"));
    finish();
    await Promise.all([first, second]);
    expect(order).toEqual(["b", "a"]);
  });
});

describe("back-off", () => {
  const failing = (calls) => () => Promise.reject(new Error(`attempt ${calls.push(0)}`));

  test("delays double up to the maximum, and start again after a reset", () => {
    const backoff = new Backoff({ firstMs: 10, maxMs: 50 });
    expect([1, 2, 3, 4].map(() => backoff.next())).toEqual([10, 20, 40, 50]);
    backoff.reset();
    expect(backoff.next()).toBe(10);
  });

  test("a retry gives up with the last error", async () => {
    const options = { firstMs: 1, shouldRetry: () => true };
    await expect(retry(failing([]), { ...options, maxAttempts: 3 })).rejects.toThrow("attempt 3");
    await expect(retry(failing([]), { ...options, timeoutMs: 0 })).rejects.toThrow("attempt 1");
    await expect(retry(failing([]), { ...options, shouldRetry: () => false })).rejects.toThrow("attempt 1");
  });

  test("an abort ends the wait for the next attempt", async () => {
    const options = { firstMs: 600_000, shouldRetry: () => true, abortSignal: AbortSignal.timeout(1) };
    await expect(retry(failing([]), options)).rejects.toMatchObject({ code: "aborted" });
  });
});

describe("HTTP requests", () => {
  async function serve(handler) {
    const server = createServer(handler).listen(0, "127.0.0.1");
    onTestFinished(() => server.close().closeAllConnections());
    await once(server, "listening");
    return `http://127.0.0.1:${server.address().port}/`;
  }

  test("a body is read up to its limit and no further", async () => {
    const url = await serve((request, response) => request.pipe(response));
    const echo = () => sendRequest(url, { method: "POST", body: ["ab", Buffer.from("cd")] });
    expect(String(await readBody(await echo(), 4))).toBe("abcd");
    expect(await readBody(await echo(), 3)).toBeUndefined();
  });

  test("a redirect is not followed", async () => {
    const url = await serve((_, response) => response.writeHead(302, { location: "/elsewhere" }).end());
    expect((await sendRequest(url, {})).resume().statusCode).toBe(302);
  });

  test("a server that sends nothing times out", async () => {
    await expect(sendRequest(await serve(() => {}), { idleTimeoutMs: 20 })).rejects.toThrow("timed out");
  });

  test("a protocol upgrade that the caller did not ask for fails the request", async () => {
    const url = await serve((_, response) => response.writeHead(101, { connection: "Upgrade", upgrade: "tcp" }).end());
    await expect(sendRequest(url, {})).rejects.toThrow("unexpected protocol upgrade");
  });

  test("an upgraded connection keeps the bytes that came with the headers, and outlives an abort", async () => {
    const url = await serve(({ socket }) => {
      socket.write("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\nfirst");
    });
    const controller = new AbortController();
    let upgraded;
    await sendRequest(url, { abortSignal: controller.signal, onUpgrade: (socket) => (upgraded = socket) });
    controller.abort();
    expect(String(await once(upgraded, "data"))).toBe("first");
    expect(upgraded.destroyed).toBe(false);
  });

  test("an abort ends a response that is still being read", async () => {
    const controller = new AbortController();
    const url = await serve((_, response) => response.write("start"));
    const reading = readBody(await sendRequest(url, { abortSignal: controller.signal }), 100);
    controller.abort();
    await expect(reading).rejects.toThrow("aborted");
  });
});

test("an outer file call names itself in place of the inner one", () => {
  const inner = restateFileError(fileFailure("permission_denied"), "list", '/a: "b"');
  expect(restateFileError(inner, "remove", "/a").message).toBe('Cannot remove "/a": permission denied.');
});

test("toResult escapes the control characters in a foreign error's message", async () => {
  const { error } = await toResult(() => Promise.reject(new Error("a\x1b[2J\nb")));
  expect(error).toMatchObject({ name: "RemoteExecutionError", code: "unknown", message: "a\\u001b[2J\\nb" });
});
