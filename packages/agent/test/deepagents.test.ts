import { createDeepAgentsBackend } from "@execenv/agent/deepagents";
import { unwrap } from "@execenv/core";
import { guardEnv } from "@execenv/guard";
import { createHostEnv } from "@execenv/host";
import { afterAll, afterEach, beforeEach, expect, test } from "vitest";

// The edges of the protocol. A real agent drives it in test/frameworks.

const scratch = createHostEnv();
afterAll(() => scratch.destroy());

let env;
let backend;
beforeEach(async () => {
  env = createHostEnv({ cwd: unwrap(await scratch.createTempDir()) });
  backend = createDeepAgentsBackend(env);
});
afterEach(() => env.destroy());

const refusal = (words) => ({ error: expect.stringContaining(words) });
const pathsOf = (items) => items.map(({ path }) => path.slice(env.cwd.length));

test("a page has its lines as they are, and says where the next one starts", async () => {
  await backend.write("text", "\ufeffa\r\n\nc");
  const page = { mimeType: "text/plain", totalLines: 3 };
  expect(await backend.read("text", -1, 2)).toEqual({
    ...page,
    content: "a\r\n\n",
    startLine: 1,
    endLine: 2,
    nextOffset: 2,
  });
  expect(await backend.read("text", 2)).toEqual({ ...page, content: "c", startLine: 3, endLine: 3 });
  expect(await backend.read("text", 0, 0)).toEqual({ content: "", mimeType: "text/plain" });
  expect(await backend.read("text", 3)).toEqual(refusal("past the end"));
  expect((await backend.readRaw("text")).data.content).toBe("\ufeffa\r\n\nc");
});

test("a binary file is not shown as text, and text is not written as an image", async () => {
  await backend.write("program", "\0\x01");
  expect(await backend.read("program")).toEqual(refusal("not text"));
  expect(await backend.write("a.png", "Hello, world.")).toEqual(refusal("base64"));
  expect(unwrap(await env.exists("a.png"))).toBe(false);
});

test("an empty old text fills only an empty file, and parallel edits lose nothing", async () => {
  await backend.write("file", "");
  expect(await backend.edit("file", "", "a b b")).toEqual({ path: "file", occurrences: 1 });
  expect(await backend.edit("file", "", "x")).toEqual(refusal("not empty"));
  const edits = await Promise.all([backend.edit("file", "a", "$&"), backend.edit("file", "b", "2", true)]);
  expect(edits.map(({ occurrences }) => occurrences)).toEqual([1, 2]);
  expect(unwrap(await env.readTextFile("file"))).toBe("$& 2 2");
});

test("a search of / stays in the working folder, and says when it is cut", async () => {
  await Promise.all([backend.write("a.txt", "hit\nhit"), backend.write("sub/b.txt", "hit")]);
  expect(pathsOf((await backend.glob("**/*.txt")).files)).toEqual(["/a.txt", "/sub/b.txt"]);
  expect(await backend.grep("hit", "/", null, 3)).toMatchObject({ matches: { length: 3 }, truncated: false });
  expect(await backend.grep("hit", "/", null, 2)).toMatchObject({ matches: { length: 2 }, truncated: true });
  expect(pathsOf((await backend.grep("hit", "sub/b.txt")).matches)).toEqual(["/sub/b.txt"]);
});

test("a pattern that starts with a slash is absolute, unless it lies outside the given folder", async () => {
  await backend.write("sub/b.txt", "");
  const { cwd } = env;
  for (const call of [[`${cwd}/sub/b.txt`], [`${cwd}/s*/*`, cwd], ["/sub/*", cwd]]) {
    expect(pathsOf((await backend.glob(...call)).files)).toEqual(["/sub/b.txt"]);
  }
});

test("a command's long output says what was cut, and a failure follows what was printed", async () => {
  const limited = createDeepAgentsBackend(env, { maxOutputBytes: 4 });
  expect(await limited.execute("printf ab; printf cdef >&2; printf gh")).toEqual({
    output: "ab\n[4 bytes left out]\ngh",
    exitCode: 0,
    truncated: true,
  });
  const late = await createDeepAgentsBackend(env, { timeoutMs: 50 }).execute("sleep 30");
  expect(late).toEqual({ output: expect.stringMatching(/^Error: /), exitCode: null, truncated: false });
});

test("each file of a transfer has its own verdict, and a lost env is none", async () => {
  const bytes = Buffer.from([0, 255]);
  const guarded = createDeepAgentsBackend(guardEnv(env, { roots: ["."], deny: ["**/secret"], commands: "deny" }));
  const uploads = await guarded.uploadFiles([
    ["sub/a", bytes],
    ["secret", bytes],
    ["/blobs/a", bytes],
  ]);
  expect(uploads.map(({ error }) => error)).toEqual([null, "permission_denied", null]);
  const downloads = await guarded.downloadFiles(["/blobs/a", "sub", "missing", ""]);
  expect(downloads.map(({ error }) => error)).toEqual([null, "is_directory", "file_not_found", "invalid_path"]);
  expect([...downloads[0].content]).toEqual([0, 255]);
  await env.destroy();
  await expect(guarded.downloadFiles(["sub/a"])).rejects.toMatchObject({ code: "destroyed" });
  expect(await guarded.read("sub/a")).toEqual({ error: expect.any(String) });
});

test("an unknown option is refused", () => {
  expect(() => createDeepAgentsBackend(env, { timeout: 1 })).toThrow(/Unknown option "timeout"/);
});
