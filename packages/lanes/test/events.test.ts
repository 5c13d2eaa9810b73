import { unwrap } from "@execenv/core";
import { checkPath } from "@execenv/guard";
import { context, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { expect, onTestFinished, test, vi } from "vitest";
import { folderWith, stdoutOf, storedLanes } from "./fixtures.ts";

function heard(options = {}) {
  const events = [];
  return { events, ...storedLanes({ onEvent: (event) => events.push(event), ...options }) };
}

test("each open, call, save and release is reported once, with its facts and outcome", async () => {
  const { lanes, events, open } = heard({ lane: { policy: { commands: "allow", roots: ["."] } } });
  const env = await open("s", { labels: { customer: "t" } });
  await env.exec("sleep 0.05; exit 3");
  await env.exec(["sleep", "9"], { timeoutMs: 1 });
  await env.withoutSymlinks().renameFile("a", "b");
  await env.readTextFile("/etc/passwd");
  await lanes.open("a", { sessionId: "s", labels: { customer: "t" } });
  const { id } = unwrap(await lanes.save(env));
  unwrap(await lanes.release(env));
  await env.destroy();
  expect(events).toMatchObject([
    { type: "open", outcome: "ok", warm: false, workspace: "fresh", reason: "new_session" },
    { type: "call", method: "exec", command: "sleep 0.05; exit 3", outcome: "ok", exitCode: 3 },
    { method: "exec", command: '["sleep","9"]', outcome: "error", error: { code: "timeout" } },
    { method: "renameFile", path: "a", to: "b", error: { code: "not_found" } },
    { method: "readTextFile", path: "/etc/passwd", error: { code: "policy_denied" } },
    { type: "open", outcome: "error", error: { code: "session.busy" } },
    { type: "save", outcome: "ok", snapshot: id },
    { type: "release", outcome: "ok", snapshot: expect.any(String) },
  ]);
  for (const event of events) expect(event).toMatchObject({ lane: "a", sessionId: "s", labels: { customer: "t" } });
  expect(events[1].durationMs).toBeGreaterThan(49);
  expect(events.filter(({ envId }) => envId !== events[0].envId)).toEqual([events[5]]);
});

test("a stream is reported when it ends, however that is, and loses nothing by being watched", async () => {
  const { events, open } = heard({ lane: { policy: { commands: "allow", roots: ["."] } } });
  const env = await open(undefined);
  expect(unwrap(await checkPath(env, "/etc", { access: "read" }))).toMatchObject({ allowed: false });
  events.length = 0;
  const seen = [];
  for await (const event of env.execStream("printf a; exit 1")) seen.push(event.type);
  expect(seen).toEqual(["stdout", "exit"]);
  await env.execStream("exit 2").wait();
  for await (const _ of env.execStream("yes")) break;
  await vi.waitUntil(() => events.length === 3, 20_000);
  env.execStream("sleep 60");
  await env.destroy();
  expect(events).toMatchObject([
    { exitCode: 1 },
    { exitCode: 2 },
    { command: "yes", error: { code: "aborted" } },
    { command: "sleep 60", error: { code: "destroyed" } },
    { type: "release" },
  ]);
});

test("no event holds a file's content, output, input or a variable's value", async () => {
  const options = { workspaceBase: folderWith({}), env: { A: "hidden-lane", B: "${B}" } };
  const { lanes, events, open } = heard({ lane: { options }, variables: { B: "hidden-file" } });
  const env = await open("s");
  await env.writeFile("f", "hidden-content");
  await env.appendFile("f", "hidden-more");
  await env.readTextFile("f");
  await env.exec("cat f -; env; sleep 9", { stdin: "hidden-input", timeoutMs: 200 });
  await env.exec(": hidden-lane hidden-file hidden-call", { env: { C: "hidden-call" } });
  await env.exec(["echo", 'hidden"quoted'], { env: { D: 'hidden"quoted' } });
  await lanes.release(env);
  expect(JSON.stringify(events)).not.toContain("hidden");
  expect(events[5].command).toBe(": ${A} ${B} ${C}");
});

test.each([
  () => {
    throw new Error("broken");
  },
  () => Promise.reject(new Error("broken")),
])("a listener that fails is logged, and harms no call", async (onEvent) => {
  const { open, lines } = storedLanes({ onEvent });
  expect(await stdoutOf(await open("s"), "echo up")).toBe("up\n");
  await vi.waitFor(() => expect(lines).toEqual(Array(2).fill("warn: A listener for events has failed: broken")));
});

test("spans go to OpenTelemetry under the caller's span, once the application has set it up", async () => {
  const exporter = new InMemorySpanExporter();
  const { lanes, runInSession } = storedLanes();
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  onTestFinished(() => {
    trace.disable();
    context.disable();
  });

  const parent = await trace.getTracer("app").startActiveSpan("request", async (span) => {
    await runInSession("s", "exit 3", { labels: { customer: "t" } });
    await lanes.open("a", { sessionId: "s", snapshot: "none" });
    return span.spanContext().spanId;
  });
  const spans = exporter.getFinishedSpans();
  expect(spans.map(({ name, status }) => [name, status.message])).toEqual([
    ["execenv.open", undefined],
    ["execenv.exec", undefined],
    ["execenv.release", undefined],
    ["execenv.open", "snapshot.not_found"],
  ]);
  for (const span of spans) expect(span.parentSpanContext.spanId).toBe(parent);
  expect(spans[1].attributes).toEqual({
    "execenv.lane": "a",
    "execenv.env.id": expect.any(String),
    "execenv.label.customer": "t",
    "session.id": "s",
    "process.exit.code": 3,
  });
});
