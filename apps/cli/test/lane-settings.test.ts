import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { configOf, execenv } from "./fixtures.ts";

test("lanes NAME prints what the manual shows for its example of extends", async () => {
  const page = readFileSync(new URL("../../../docs/configuration.md", import.meta.url), "utf8");
  const [, file, printed] = /```yaml\n(# shared.yaml\n.*?)```.*?```yaml\n(.*?)```/s.exec(page);
  expect(await execenv(["lanes", "large"], { files: { "execenv.yaml": file } })).toMatchObject({
    code: 0,
    stdout: printed,
  });
});

test("lanes NAME hides secrets, escapes control characters, and has a form in JSON", async () => {
  const files = configOf({ type: "ssh", options: { host: "box", password: "hunter2", cwd: "/a\u202e\n\u001b[2J" } });
  const [text, json] = await Promise.all([
    execenv(["lanes", "a"], { files }),
    execenv(["lanes", "a", "--json"], { files }),
  ]);
  expect(text.stdout).toBe('type: ssh\noptions:\n  host: box\n  password: <hidden>\n  cwd: "/a\\u202e\\n\\e[2J"\n');
  expect(JSON.parse(json.stdout).options).toEqual({ host: "box", password: "<hidden>", cwd: "/a\u202e\n\u001b[2J" });
});

test("lanes NAME refuses a lane that does not exist", async () => {
  const { code, stderr } = await execenv(["lanes", "b"], { files: configOf({ type: "host" }) });
  expect(code).toBe(125);
  expect(stderr).toContain('There is no lane "b"');
});
