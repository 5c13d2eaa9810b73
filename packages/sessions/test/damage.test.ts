import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { unwrap } from "@execenv/core";
import { expect, test, vi } from "vitest";
import { errorOf, filesIn, folderWith, storedLanes } from "../../lanes/test/fixtures.ts";

/** A session with two snapshots, and the paths of its record and latest archive. */
async function saved(options = {}) {
  const setting = storedLanes(options);
  await setting.runInSession("s", "echo old >n");
  await setting.runInSession("s", "echo new >n; head -c 600000 /dev/urandom >large");
  const [latest, older] = unwrap(await setting.lanes.listSnapshots("s"));
  const archive = join(
    setting.store,
    filesIn(setting.store).find((key) => key.includes(latest.id)),
  );
  const refusal = async () => errorOf(await setting.lanes.open("a", { sessionId: "s" }));
  return { ...setting, older, archive, refusal, record: join(setting.store, "sessions/s-s/latest") };
}

const flipped = (bytes, at) =>
  Buffer.from(bytes).fill(
    bytes.at(at) ^ 1,
    (at + bytes.length) % bytes.length,
    ((at + bytes.length) % bytes.length) + 1,
  );

test("an archive is a plain .tar.gz, with the checksum that the record has", async () => {
  const { lanes, archive } = await saved();
  expect(execFileSync("tar", ["-xzOf", archive, "./n"], { encoding: "utf8" })).toBe("new\n");
  const bytes = readFileSync(archive);
  const sha256 = createHash("sha256").update(bytes).digest("hex");
  expect(unwrap(await lanes.listSnapshots("s"))[0]).toMatchObject({ sha256, size: bytes.length });
});

test.each([
  ["is empty", () => Buffer.alloc(0)],
  ["is cut short", (bytes) => bytes.subarray(0, 300_000)],
  ["lacks its last byte", (bytes) => bytes.subarray(0, -1)],
  ["has zeros added", (bytes) => Buffer.concat([bytes, Buffer.alloc(10)])],
  ["has a wrong bit in its header", (bytes) => flipped(bytes, 5)],
  ["has a wrong bit in a file", (bytes) => flipped(bytes, 300_000)],
  ["is another sound archive", (bytes) => gzipSync(flipped(gunzipSync(bytes), 300_000), { level: 1 })],
  ["is no tar archive", () => gzipSync(Buffer.alloc(5000, "x"))],
])("an archive that %s refuses the open, changes nothing, and names the ways out", async (_, damage) => {
  const { archive, older, refusal, runInSession, workspaceBase } = await saved();
  writeFileSync(archive, damage(readFileSync(archive)));
  for (const error of [await refusal(), await refusal()]) {
    expect(error.code).toBe("snapshot.damaged");
    expect(error.message).toMatch(new RegExp(`backup.*${older.id}.*deleteSession`));
  }
  expect(readdirSync(workspaceBase)).toEqual([]);
  expect(await runInSession("s", "cat n", { snapshot: older.id })).toBe("old\n");
});

test("an archive that reaches out of the workspace is refused, even with the right checksum", async () => {
  const { archive, record, refusal } = await saved();
  const [source, outside] = [folderWith({ "d/f": "x" }), folderWith({})];
  const bytes = execFileSync("sh", ["-c", `ln -s ${outside} l; tar -cz l d/f --transform s,^d,l,`], { cwd: source });
  const content = JSON.parse(readFileSync(record, "utf8"));
  Object.assign(content.snapshots[0], { size: bytes.length, sha256: createHash("sha256").update(bytes).digest("hex") });
  writeFileSync(record, JSON.stringify(content));
  writeFileSync(archive, bytes);
  expect((await refusal()).code).toBe("snapshot.damaged");
  expect(readdirSync(outside)).toEqual([]);
});

test.each([
  ["is empty", () => ""],
  ["is cut short", (text) => text.slice(0, 100)],
  ["points at nothing", (text) => text.replace(/"latest": "/, "$&x")],
  ["leads out of the store", (text) => text.replace(/"incarnation": "/, "$&../")],
])("a record that %s refuses the open, and deleteSession is a way out", async (_, damage) => {
  const { lanes, record, refusal, store } = await saved();
  writeFileSync(record, damage(readFileSync(record, "utf8")));
  expect(await refusal()).toMatchObject({ code: "snapshot.damaged", reason: "record" });
  expect(unwrap(await lanes.listSessions())).toMatchObject([{ id: "s", error: { code: "snapshot.damaged" } }]);
  unwrap(await lanes.deleteSession("s"));
  expect(filesIn(store)).toEqual([]);
});

test("a pointer to an archive that is gone is logged and removed, and opens say so until the next save", async () => {
  const { lanes, archive, lines, older, open } = await saved();
  rmSync(archive);
  for (const _ of [1, 2]) {
    const env = await open("s");
    expect(env.session).toMatchObject({ workspace: "fresh", reason: "archive_missing" });
    await env.destroy();
  }
  expect(lines).toEqual([expect.stringMatching(/^error: The archive of session "s".* was not found.*FRESH/)]);
  expect(unwrap(await lanes.listSessions())).toMatchObject([{ latest: undefined, snapshots: [older] }]);
});

test("without a logger, that becomes a warning of the process", async () => {
  const { archive, open } = await saved({ logger: undefined });
  using warned = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  rmSync(archive);
  await open("s");
  expect(warned).toHaveBeenCalledWith(expect.stringContaining("was not found"), "ExecenvWarning");
});

test("an archive that cannot be read is not taken for one that is gone", async () => {
  const { archive, refusal } = await saved();
  rmSync(archive);
  mkdirSync(archive);
  expect((await refusal()).code).toBe("store.failed");
});

test("a folder that is not there refuses the open and the save, and is never created", async () => {
  const { lanes, store, open, runInSession } = storedLanes({
    snapshots: { store: join(folderWith({ "store/.keep": "" }), "store") },
  });
  const env = await open("s");
  unwrap(await env.writeFile("f", "kept"));
  renameSync(store, `${store}-away`);
  expect(errorOf(await lanes.open("a", { sessionId: "new" })).code).toBe("store.missing");
  expect(errorOf(await lanes.release(env)).code).toBe("store.missing");
  expect(existsSync(store)).toBe(false);
  renameSync(`${store}-away`, store);
  unwrap(await lanes.release(env));
  expect(await runInSession("s", "cat f")).toBe("kept");
});
