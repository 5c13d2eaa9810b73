import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { createHub } from "@execenv/device";
import { needs } from "@execenv/lab";
import { expect, onTestFinished, test } from "vitest";
import { scratch } from "./fixtures.ts";

const IN_USE = "Another hub is using";
const RECORD_FOLDERS = ["devices", "invites", "sessions"];

test.for([
  ["short", "hub"],
  ["longer than a socket's may be", "h".repeat(200)],
])("a folder whose path is %s has one hub at a time, under any name", async ([, name]) => {
  const [store, link] = [join(scratch(), name), join(scratch(), "link")];
  const first = createHub({ store });
  symlinkSync(store, link);
  for (const path of [store, link]) expect(() => createHub({ store: path })).toThrow(IN_USE);
  await first.close();
  await createHub({ store: link }).close();
  expect(readdirSync(store)).toEqual(RECORD_FOLDERS);
});

test("a hub of another process holds its folder even while it is stopped, and not once it is killed", async () => {
  const store = scratch();
  const program = `
    import { createHub } from "@execenv/device";
    createHub({ store: process.argv[1] });
    console.log("ready");
    process.stdin.resume();`;
  const other = spawn(process.execPath, ["--input-type=module", "--eval", program, store], {
    cwd: import.meta.dirname,
  });
  onTestFinished(() => void other.kill("SIGKILL"));
  await once(other.stdout, "data");
  other.kill("SIGSTOP");
  expect(() => createHub({ store })).toThrow(IN_USE);
  other.kill("SIGKILL");
  await once(other, "exit");
  await createHub({ store }).close();
  expect(readdirSync(store)).toEqual(RECORD_FOLDERS);
});

test("a folder that cannot hold a socket has one hub at a time too, which logs the lock's limit", async (context) => {
  needs(context, "root");
  const store = scratch();
  await createHub({ store }).close();
  const program = `
    import { createHub } from "@execenv/device";
    const options = { store: process.argv[1], logger: { warn: console.log } };
    const first = createHub(options);
    try { createHub(options); } catch (error) { console.log(error.message); }
    await first.close();
    await createHub(options).close();`;
  const readOnly = ["--mount", "sh", "-ec", 'mount --bind -o ro "$0" "$0"; exec "$@"', store];
  const node = [process.execPath, "--input-type=module", "--eval", program, store];
  const output = execFileSync("unshare", [...readOnly, ...node], { cwd: import.meta.dirname, encoding: "utf8" });
  const warning = expect.stringContaining("no hub in another container");
  expect(output.trim().split("\n")).toEqual([warning, expect.stringContaining(IN_USE), warning]);
});
