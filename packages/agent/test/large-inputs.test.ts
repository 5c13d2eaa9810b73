import { execFile } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { createTools } from "@execenv/agent";
import { createDeepAgentsBackend } from "@execenv/agent/deepagents";
import { createPiEnv } from "@execenv/agent/pi";
import { ok, unwrap, wrapEnv } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { expect, onTestFinished, test } from "vitest";

const MIB = 1024 * 1024;
const context = { abortSignal: undefined };

/** A folder whose file `f` has these parts. */
function setUp(...parts) {
  const cwd = mkdtempSync(join(tmpdir(), "large-"));
  const env = createHostEnv({ cwd });
  onTestFinished(() => env.destroy().then(() => rmSync(cwd, { recursive: true })));
  const path = join(cwd, "f");
  writeFileSync(path, Buffer.concat(parts.map((part) => (typeof part === "string" ? Buffer.from(part) : part))));
  return { cwd, env, path };
}

const call = (env, name, input, options) =>
  createTools(env)
    .find((tool) => tool.name === name)
    .execute(input, options);

/** Calls a tool in a process of its own, whose heap is too small for anything that grows with the input. */
async function callApart(cwd, name, inputCode) {
  const program = `
    import { readFileSync } from "node:fs";
    import { createTools } from "@execenv/agent";
    import { createHostEnv } from "@execenv/host";
    const env = createHostEnv({ cwd: ${JSON.stringify(cwd)} });
    await env.connect();
    const before = process.memoryUsage.rss();
    const { text } = await createTools(env).find(({ name }) => name === "${name}").execute(${inputCode});
    const peak = /VmHWM:\\s*(\\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1] * 1024;
    console.log(JSON.stringify({ text, grownBy: peak - before }));
    await env.destroy();`;
  const args = ["--max-old-space-size=100", "--input-type=module", "--eval", program];
  return JSON.parse((await promisify(execFile)(process.execPath, args, { cwd: import.meta.dirname })).stdout);
}

test("an edit of four spaces in 130 MB of spaces is refused as ambiguous, in memory near the file's size", async () => {
  const { cwd } = setUp(Buffer.alloc(130e6, " "));
  const { text, grownBy } = await callApart(cwd, "edit", JSON.stringify({ path: "f", oldText: "    ", newText: "\t" }));
  expect(text).toContain("129999997 times, first on lines 1, 1, 1, 1, 1");
  expect(grownBy).toBeLessThan(130e6 * 1.3);
});

test("one word is edited in a CRLF file of 200 MB, in memory near the file's size", async () => {
  const lines = Buffer.alloc(201e6, "a\r\n");
  const { cwd, path } = setUp(lines, "word\r\n");
  const { text, grownBy } = await callApart(
    cwd,
    "edit",
    JSON.stringify({ path: "f", oldText: "word", newText: "b\nc" }),
  );
  expect(text).toBe("Made 1 replacement in f.");
  expect(grownBy).toBeLessThan(201e6 * 1.3);
  const edited = readFileSync(path);
  expect([lines.equals(edited.subarray(0, 201e6)), String(edited.subarray(201e6))]).toEqual([true, "b\r\nc\r\n"]);
});

test("millions of matches in one line are all replaced, with that line's end", async () => {
  const { cwd, path } = setUp(Buffer.alloc(12e6, "ab,"), "\r\n");
  const input = { path: "f", oldText: ",", newText: "\n", replaceAll: true };
  expect((await callApart(cwd, "edit", JSON.stringify(input))).text).toBe("Made 4000000 replacements in f.");
  expect(readFileSync(path).equals(Buffer.concat([Buffer.alloc(16e6, "ab\r\n"), Buffer.from("\r\n")]))).toBe(true);
});

test("a long text that overlaps itself millions of times is counted in one pass", async () => {
  const { env } = setUp(Buffer.alloc(5e6, " "));
  const { text } = await call(env, "edit", { path: "f", oldText: " ".repeat(1e6), newText: "" });
  expect(text).toContain("4000001 times");
});

test("an edit whose result would be over 256 MiB is refused, also through deepagents", async () => {
  const { env, path } = setUp(Buffer.alloc(MIB, "a"));
  const newText = "b".repeat(257);
  const { text } = await call(env, "edit", { path: "f", oldText: "a", newText, replaceAll: true });
  expect(text).toMatch(/is unchanged: .* the limit is 256 MiB.*\[too_large\]/);
  expect((await createDeepAgentsBackend(env).edit("f", "a", newText, true)).error).toContain("256 MiB");
  expect(readFileSync(path).length).toBe(MIB);
});

test("an abort stops an edit while it searches", async () => {
  const { env, path } = setUp(Buffer.alloc(8 * MIB, "a"));
  const abort = new AbortController();
  const readBinaryFile = async () => {
    setImmediate(() => abort.abort());
    return ok(readFileSync(path));
  };
  const input = { path: "f", oldText: "ab", newText: "" };
  const { text } = await call(wrapEnv(env, { readBinaryFile }, { unlisted: "forward" }), "edit", input, {
    abortSignal: abort.signal,
  });
  expect(text).toContain("[aborted]");
});

test("an abort while a large edit is written leaves the file as it was", async () => {
  const content = Buffer.alloc(8 * MIB, "a");
  const { cwd, env, path } = setUp(content);
  const abort = new AbortController();
  async function* abortingMidway(chunks) {
    for await (const chunk of chunks) {
      yield chunk;
      abort.abort();
    }
  }
  const writeStream = (file, chunks, options) => env.writeStream(file, abortingMidway(chunks), options);
  const input = { path: "f", oldText: "a", newText: "b", replaceAll: true };
  const { text } = await call(wrapEnv(env, { writeStream }, { unlisted: "forward" }), "edit", input, {
    abortSignal: abort.signal,
  });
  expect([text, readFileSync(path).equals(content), readdirSync(cwd)]).toEqual([
    expect.stringContaining("[aborted]"),
    true,
    ["f"],
  ]);
});

test("a command of millions of lines is refused before it is quoted", async () => {
  const { text } = await callApart(setUp().cwd, "run", '{ command: "\\n".repeat(20e6) }');
  expect(text).toContain("over 4 MiB");
});

test("read, deepagents and pi find the lines that come after millions of empty ones", async () => {
  const { env } = setUp(Buffer.alloc(20e6, "\n"), "é\nlast");
  const read = async (offset) => (await call(env, "read", { path: "f", offset })).text;
  expect(await read(20e6)).toBe("20000000\t\n20000001\té\n20000002\tlast");
  expect(await read(30e6)).toBe("[The file ends at line 20000002]");

  const backend = createDeepAgentsBackend(env);
  expect(await backend.read("f", 20e6, 1)).toMatchObject({ content: "é\n", totalLines: 20e6 + 2 });
  expect(await backend.read("f", 0, 1e9)).toMatchObject({ endLine: 1e6, nextOffset: 1e6 });

  const reader = unwrap(await (await createPiEnv(env)).openBinaryReader("f", {}, context));
  expect(unwrap(await reader.scanLines({ startLine: 1 }, context))).toMatchObject({
    newlines: 20e6 + 1,
    lastLineStart: 20e6 + 3,
    selectedBytes: 20e6 + 6,
  });
  await reader.close();
});

test("pi's readTextLines refuses more lines, or a longer one, than can be held", async () => {
  const { env, path } = setUp(Buffer.alloc(10e6 + 1, "\n"));
  const piEnv = await createPiEnv(env);
  const refusal = async () => (await piEnv.readTextLines("f", {}, context)).error?.message;
  expect(await refusal()).toContain("over 10000000 lines");
  truncateSync(path, 0);
  truncateSync(path, 1024 * MIB);
  expect(await refusal()).toContain("a line of over 256 MiB");
});

test("deepagents takes base64 that is broken into lines", async () => {
  const { env, cwd } = setUp();
  const backend = createDeepAgentsBackend(env);
  await backend.write("a.png", "data:image/png;base64,aGVs\r\nbG8h IQ=\n=\n");
  expect(readFileSync(join(cwd, "a.png"), "utf8")).toBe("hello!!");
  expect((await backend.write("a.png", "aGVs=bG8")).error).toContain("base64");
});
