import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { unwrap } from "@execenv/core";
import { createLanes } from "@execenv/lanes";
import { AwsClient } from "aws4fetch";
import Docker from "dockerode";
import { listFolder } from "../listing.js";
import { lab, newFolder, run, writeJson, writeTar } from "./output.js";

const ODD_FILES = String.raw`set -e
umask 022
long=$(printf '%0255d' 0)
mkdir -p empty nested/empty private read-only .git/hooks "deep/$long/$long"
for name in plain.txt .hidden -rf 'a b' ' ' '*' 'back\slash' "it's" 日本語 "$(printf 'caf\351')" "$(printf 'two\nlines')" \
  "$(printf 'esc\033[31m\t')" "$long" "deep/$long/$long/file" private/key read-only/file .git/HEAD .git/hooks/pre-commit .env; do
  printf 'in %s\r\n\000\377' "$name" >"./$name"
done
: >empty-file
seq 3000 >numbers
ln numbers hard-link
ln -s plain.txt link; ln -s nested folder-link; ln -s /no/such/file dangling; ln -s ../outside upwards
ln -s "deep/$long/$long/file" long-link; ln -s "$(printf 'caf\351')" latin-1-link
chmod 755 .git/hooks/pre-commit; chmod 600 private/key; chmod 700 private; chmod 444 read-only/file; chmod 555 read-only
chmod 666 plain.txt
find . ! -type l -exec touch -d @1500000000 {} +
touch -d @1 empty-file; touch -d @2000000000 numbers`;

const ODD_IDS = ["...", "-", "_", ".hidden", "Main", "latest", "x".repeat(128)];

const CRASH = `import { createLanes } from "@execenv/lanes";
const env = (await createLanes(JSON.parse(process.argv[1])).value.open("a", { sessionId: "crashed" })).value;
await env.writeFile("never-saved", "");
process.kill(process.pid, "SIGKILL");`;

/** Gives the sessions as they were listed, and what the workspace held at each save. */
async function fill(snapshots, removeArchive) {
  const a = { type: "host", options: { workspaceBase: newFolder() }, snapshots: { ...snapshots, leaseMs: 1000 } };
  const options = { image: process.env.LAB_DOCKER_IMAGE_BUSYBOX, dockerHost: process.env.DOCKER_HOST, network: "none" };
  const config = { version: 1, defaultLane: "a", lanes: { a, b: { type: "docker", options, snapshots, cache: {} } } };
  const lanes = unwrap(createLanes(config));
  const contents = {};
  async function turn(sessionId, command, { lane = "a", content } = {}) {
    const env = unwrap(await lanes.open(lane, { sessionId, waitMs: 5000 }));
    await run(env, command);
    const listing = content ?? listFolder(env.cwd);
    const { id } = unwrap(await lanes.save(env));
    await env.destroy();
    contents[`${sessionId}/${id}`] = listing;
    return { id, listing };
  }

  const first = await turn("main", ODD_FILES);
  await turn("main", "echo second >>plain.txt; rm link; mkdir link; rmdir empty; chmod 640 numbers");
  await turn("main", "rm -r deep; ln -s private empty; echo third >third");
  const fork = unwrap(await lanes.forkSession("main", "fork", { snapshot: first.id }));
  contents[`fork/${fork.id}`] = first.listing;
  await turn("fork", "rm -r deep .git; echo forked >forked");
  await turn("from-busybox", ODD_FILES, { lane: "b", content: first.listing });
  for (const id of ODD_IDS) await turn(id, `echo '${id}' >id`);
  await turn("empty", ":");
  await unwrap(await lanes.open("a", { sessionId: "never-saved" })).destroy();
  await turn("crashed", "echo saved >file");
  spawnSync(process.execPath, ["--input-type=module", "-e", CRASH, JSON.stringify(config)]);
  await turn("archive-missing", "echo older >file");
  const lost = await turn("archive-missing", "echo lost >file");
  delete contents[`archive-missing/${lost.id}`];
  await removeArchive("archive-missing", lost.id);
  await unwrap(await lanes.open("a", { sessionId: "archive-missing" })).destroy();

  const sessions = unwrap(await lanes.listSessions()).map(({ busy: _busy, ...session }) => session);
  await lanes.close();
  return { sessions, contents };
}

async function makeFolderStore() {
  const store = newFolder();
  const incarnationOf = (id) => JSON.parse(readFileSync(join(store, `sessions/s-${id}/latest`), "utf8")).incarnation;
  const expected = await fill({ store }, (id, snapshot) =>
    rmSync(join(store, `sessions/s-${id}/${incarnationOf(id)}/${snapshot}.tar.gz`)),
  );
  writeTar("folder-store.tar.gz", store);
  writeJson("folder-store.json", expected);
  const { Volumes } = await new Docker().listVolumes({ filters: { label: ["execenv.cache"] } });
  const [{ Name, Labels }] = Volumes.toSorted((left, right) => right.CreatedAt.localeCompare(left.CreatedAt));
  writeJson("cache-volume.json", { Name, Labels });
}

async function makeS3Store() {
  const { bucket, ...access } = lab.s3;
  const prefix = randomUUID();
  const client = new AwsClient({ ...access, service: "s3" });
  const request = (path, init) => client.fetch(`${access.endpoint}/${bucket}${path}`, init);
  async function keys() {
    const listing = await (await request(`?list-type=2&prefix=${prefix}/`)).text();
    return [...listing.matchAll(/<Key>(.*?)<\/Key>/g)].map(([, key]) => key);
  }
  const expected = await fill({ store: `s3://${bucket}/${prefix}`, ...access }, async (_id, snapshot) =>
    request(`/${(await keys()).find((key) => key.includes(snapshot))}`, { method: "DELETE" }),
  );
  const objects = newFolder();
  for (const key of await keys()) {
    const path = join(objects, key.slice(prefix.length));
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, Buffer.from(await (await request(`/${key}`)).arrayBuffer()));
  }
  writeTar("s3-store.tar.gz", objects);
  writeJson("s3-store.json", expected);
}

export async function makeStores() {
  await makeFolderStore();
  await makeS3Store();
}
