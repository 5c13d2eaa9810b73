import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { once } from "node:events";
import { createServer } from "node:http";
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { Envd } from "../src/envd/envd.ts";

const ANSWERED = "http.client.response.finish";

test("an abort just as an answer arrives raises no uncaught error, and spoils no later request", async () => {
  const server = createServer((_request, response) => response.end("{}"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const envd = new Envd(
    { envdVersion: "0.5.2" },
    { url: `http://127.0.0.1:${server.address().port}`, headers: {} },
    1000,
  );
  onTestFinished(() => void server.close());
  onTestFinished(() => envd.close());

  for (let delay = 0; delay < 8; delay++) {
    const controller = new AbortController();
    const abortAfter = (steps) => (steps === 0 ? controller.abort() : queueMicrotask(() => abortAfter(steps - 1)));
    const onAnswer = () => abortAfter(delay);
    subscribe(ANSWERED, onAnswer);
    await envd.list(controller.signal).catch(() => {});
    await nextTurn();
    unsubscribe(ANSWERED, onAnswer);
    expect(await envd.list(new AbortController().signal)).toEqual([]);
  }
});
