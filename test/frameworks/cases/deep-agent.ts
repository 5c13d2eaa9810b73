import { createDeepAgentsBackend } from "@execenv/agent/deepagents";
import { type ExecutionEnv, unwrap } from "@execenv/core";
import { guardEnv } from "@execenv/guard";
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { fakeModel } from "@langchain/core/testing";
import { createDeepAgent, type SandboxBackendProtocolV2 } from "deepagents";
import { expect, test } from "vitest";
import { env, freshFolder } from "./lane.ts";

type Call = [name: string, args: Record<string, unknown>];

/** Lets a real agent make these calls, one a turn. Gives the tools' answers, and the prompt that the model first saw. */
async function runAgent(target: ExecutionEnv, calls: Call[], sources: { memory?: string[]; skills?: string[] } = {}) {
  const model = fakeModel();
  for (const [index, [name, args]] of calls.entries()) model.respondWithTools([{ name, args, id: `call${index}` }]);
  model.respond(new AIMessage("Done."));
  const backend: SandboxBackendProtocolV2 = createDeepAgentsBackend(target);
  const agent = createDeepAgent({ model, backend, ...sources });
  const { messages } = await agent.invoke({ messages: [{ role: "user", content: "Go." }] });
  const answers = messages.filter((message) => ToolMessage.isInstance(message));
  return { answers, texts: answers.map(({ text }) => text), prompt: model.calls[0]?.messages[0]?.text };
}

test("a deep agent uses each of its file tools and runs a command", async () => {
  const folder = await freshFolder();
  const file_path = `${folder}/src/a:b.sh`;
  const { texts } = await runAgent(env, [
    ["write_file", { file_path, content: "echo one\necho two.*\nexit 3\n" }],
    ["edit_file", { file_path, old_string: "echo", new_string: "x" }],
    ["edit_file", { file_path, old_string: "one", new_string: "first" }],
    ["read_file", { file_path, offset: 1, limit: 1 }],
    ["ls", { path: folder }],
    ["glob", { pattern: `${folder}/**/*.sh` }],
    ["grep", { pattern: ".*", path: folder, glob: "*.sh", output_mode: "content" }],
    ["execute", { command: `sh ${file_path}` }],
    ["delete", { file_path: `${folder}/src` }],
    ["read_file", { file_path }],
  ]);
  expect(texts).toEqual([
    expect.stringContaining("Successfully wrote"),
    expect.stringContaining("2 times"),
    expect.stringContaining("replaced 1 occurrence"),
    "@@ lines 2-2 of 3 | next offset 2 @@\necho two.*",
    `${folder}/src/ (directory)`,
    file_path,
    `${file_path}:\n  2: echo two.*`,
    expect.stringMatching(/^first\ntwo\.\*\n.*exit code 3/s),
    `Deleted ${folder}/src`,
    expect.stringMatching(/^Error: /),
  ]);
});

test("a large result is kept where the agent can read and search it, and not at the target's root", async () => {
  const file_path = "/large_tool_results/call0.txt";
  const { texts } = await runAgent(env, [
    ["execute", { command: "seq 30000" }],
    ["read_file", { file_path, offset: 19_999, limit: 1 }],
    ["grep", { pattern: "29999", path: "/large_tool_results/", output_mode: "content" }],
  ]);
  expect(texts).toEqual([
    expect.stringContaining(file_path),
    expect.stringMatching(/\n20000$/),
    `${file_path}:\n  29999: 29999`,
  ]);
  expect(unwrap(await env.exists(file_path))).toBe(false);
});

test("an image comes as an image, and an empty file as a reminder", async () => {
  const folder = await freshFolder();
  const { answers, texts } = await runAgent(env, [
    ["write_file", { file_path: `${folder}/a.PNG`, content: "iVBORw0KGgo=" }],
    ["read_file", { file_path: `${folder}/a.PNG` }],
    ["write_file", { file_path: `${folder}/empty`, content: "" }],
    ["read_file", { file_path: `${folder}/empty` }],
  ]);
  expect(answers[1]?.content).toEqual([{ type: "image", mimeType: "image/png", data: "iVBORw0KGgo=" }]);
  expect(texts[3]).toMatch(/^System reminder/);
});

test("memory and a linked skill reach the prompt", async () => {
  const folder = await freshFolder();
  unwrap(await env.writeFile(`${folder}/AGENTS.md`, "Tabs are banned."));
  unwrap(await env.writeFile(`${folder}/real/SKILL.md`, "---\nname: tidy\ndescription: Sweeps the floor.\n---\n"));
  unwrap(await env.createDir(`${folder}/skills`));
  unwrap(await env.createSymlink("../real", `${folder}/skills/tidy`));
  const memory = [`${folder}/missing.md`, `${folder}/AGENTS.md`];
  const { prompt } = await runAgent(env, [], { memory, skills: [`${folder}/skills/`] });
  expect(prompt).toContain("Tabs are banned.");
  expect(prompt).toContain("Sweeps the floor.");
});

test("a guard's policy holds for every tool, and the allowed ones work without commands", async () => {
  const path = await freshFolder();
  const file_path = `${path}/.env`;
  unwrap(await env.writeFile(file_path, "word=hidden"));
  unwrap(await env.writeFile(`${path}/open`, "word=open"));
  const { texts } = await runAgent(guardEnv(env, { roots: [path], deny: ["**/.env"], commands: "deny" }), [
    ["grep", { pattern: "word", path, output_mode: "content" }],
    ["glob", { pattern: "*", path }],
    ["read_file", { file_path }],
    ["execute", { command: `cat ${file_path}` }],
    ["edit_file", { file_path, old_string: "word", new_string: "x" }],
    ["write_file", { file_path, content: "x" }],
    ["delete", { file_path }],
  ]);
  expect(texts.slice(0, 2)).toEqual([`${path}/open:\n  1: word=open`, `${path}/open`]);
  expect(texts.join()).not.toContain("hidden");
  expect(unwrap(await env.readTextFile(file_path))).toBe("word=hidden");
});
