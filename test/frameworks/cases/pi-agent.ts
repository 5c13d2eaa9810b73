import { BACKGROUND_CONTEXT as context } from "@earendil-works/chord/context";
import { createModels } from "@earendil-works/pi-ai/models";
import { fauxAssistantMessage, fauxProvider, fauxToolCall } from "@earendil-works/pi-ai/providers/faux";
import { createRegistry, Harness, MemoryStorage } from "@earendil-works/pi-durable";
import { getOrThrow, LineScanner } from "@earendil-works/pi-durable/env";
import { CodingTools } from "@earendil-works/pi-durable/tools";
import { createPiEnv } from "@execenv/agent/pi";
import { unwrap } from "@execenv/core";
import { expect, test } from "vitest";
import { env, freshFolder } from "./lane.ts";

test("a pi agent writes, edits in parallel, reads and runs with its own tools", async () => {
  const cwd = await freshFolder();
  const edit = (oldText: string, newText: string) =>
    fauxToolCall("edit", { path: "src/a.sh", edits: [{ oldText, newText }] });
  const steps = [
    [fauxToolCall("write", { path: "src/a.sh", content: "echo one\necho two\n" })],
    [edit("one", "first"), edit("two", "second")],
    [fauxToolCall("read", { path: "src/a.sh", offset: 2 }), fauxToolCall("bash", { command: "sh src/a.sh; seq 3000" })],
  ];
  let results: string[] = [];
  const faux = fauxProvider();
  faux.setResponses([
    ...steps.map((calls) => fauxAssistantMessage(calls, { stopReason: "toolUse" })),
    ({ messages }) => {
      results = messages.filter(({ role }) => role === "toolResult").map(({ content }) => JSON.stringify(content));
      return fauxAssistantMessage("Done.");
    },
  ]);
  const models = createModels();
  models.setProvider(faux.provider);
  const registry = createRegistry();
  registry.install(CodingTools);

  const harness = await Harness.open(
    new MemoryStorage(),
    { models, registry, env: () => createPiEnv(env, { cwd }) },
    context,
  );
  const { provider, id: modelId } = faux.getModel();
  const root = await harness.root(context, { agent: { model: { provider, modelId } } });
  const submission = await root.submit({ type: "input", content: "Go." }, context);
  expect((await submission.wait(context)).status).toBe("done");
  await harness.close(context);

  expect(unwrap(await env.readTextFile(`${cwd}/src/a.sh`))).toBe("echo first\necho second\n");
  expect(results[3]).toContain("echo second");
  expect(results[3]).not.toContain("echo first");
  const spillPath = /Full output: (\S+\.log)/.exec(results[4] ?? "")?.[1] ?? "";
  expect(unwrap(await env.readTextFile(spillPath))).toMatch(/^first\nsecond\n1\n[\d\n]+\n3000\n$/);
});

test("lines are found where pi's own scanner finds them, also across two reads", async () => {
  const piEnv = await createPiEnv(env, { cwd: await freshFolder() });
  const texts = ["", "\n", "\ufeff", "\ufeff\n\ufeffa\r\n\n", `a\n${"x".repeat(1024 * 1024 - 3)}é\nb`];
  for (const bytes of [...texts.map((text) => Buffer.from(text)), Buffer.from("e2820aff0ac3", "hex")]) {
    getOrThrow(await piEnv.writeFile("lines", bytes, context));
    const reader = getOrThrow(await piEnv.openBinaryReader("lines", undefined, context));
    for (const range of [
      { startLine: 0 },
      { startLine: 0, endLine: 1 },
      { startLine: 1, endLine: 3 },
      { startLine: 3 },
    ]) {
      const theirs = new LineScanner(range.startLine, range.endLine);
      theirs.push(bytes);
      expect(getOrThrow(await reader.scanLines(range, context))).toEqual(theirs.finish());
    }
    await reader.close();
  }
});

test("a file is cut and flushed, and a command may inherit no variable", async () => {
  const piEnv = await createPiEnv(env, { cwd: await freshFolder() });
  getOrThrow(await piEnv.writeFile("log", "whole\ntorn", context));
  getOrThrow(await piEnv.truncateFile("log", 6, context));
  getOrThrow(await piEnv.flushFile("log", context));
  let output = "";
  const options = { inheritEnv: false, env: { GIVEN: "1" }, onOutput: (text: string) => (output += text) };
  getOrThrow(await piEnv.exec('cat log; echo "$GIVEN ${HOME-unset}"', options, context));
  expect(output).toBe("whole\n1 unset\n");
});
