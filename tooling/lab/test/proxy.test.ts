import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { buffer } from "node:stream/consumers";
import { startProxy } from "@execenv/lab";
import { afterAll, beforeAll, expect, test } from "vitest";

const echo = createServer({ allowHalfOpen: true }, (socket) => socket.on("error", () => {}).pipe(socket));
beforeAll(() => once(echo.listen(0, "127.0.0.1"), "listening"));
afterAll(() => void echo.close());

const toEcho = (options) => startProxy({ port: echo.address().port, ...options });
const dial = ({ port }) => connect(port, "127.0.0.1").on("error", () => {});

async function ping(socket) {
  socket.write("x");
  return String(await once(socket, "data"));
}

test("a delayed proxy passes every byte in order, then the end, and never early", async () => {
  await using proxy = await toEcho({ delayMs: 40 });
  const socket = dial(proxy);
  const start = performance.now();
  await ping(socket);
  expect(performance.now() - start).toBeGreaterThanOrEqual(40);
  const content = randomBytes(20_000_000);
  expect(content.equals(await buffer(dial(proxy).end(content)))).toBe(true);
});

test("cut resets open connections and lets new ones through", async () => {
  await using proxy = await toEcho();
  const socket = dial(proxy);
  await ping(socket);
  proxy.cut();
  expect(await once(socket, "error")).toMatchObject([{ code: "ECONNRESET" }]);
  expect(await ping(dial(proxy))).toBe("x");
  expect(proxy).toMatchObject({ connections: 2, open: 1 });
});

test("stall holds data back until resume", async () => {
  await using proxy = await toEcho();
  await using slower = await toEcho({ delayMs: 100 });
  proxy.stall();
  const held = ping(dial(proxy));
  expect(await Promise.race([held, ping(dial(slower)).then(() => "still held")])).toBe("still held");
  proxy.resume();
  expect(await held).toBe("x");
});

test("closeWhenIdle closes a quiet connection", async () => {
  await using proxy = await toEcho();
  const socket = dial(proxy);
  await ping(socket);
  proxy.closeWhenIdle(20);
  await once(socket, "end");
  await expect.poll(() => proxy.open, { timeout: 30_000 }).toBe(0);
});
