import { existsSync, readFileSync } from "node:fs";
import { Writable } from "node:stream";
import { unwrap } from "@execenv/core";
import { expect, test } from "vitest";
import { FILE_SHELL } from "../src/programs.generated.ts";
import { envOnChannels, spawnChannel } from "./own-transport.ts";
import { privateEnv } from "./targets.ts";

const PACKAGES = new URL("../../", import.meta.url);
const PAGE = readFileSync(new URL("../docs/engine-internals.md", PACKAGES), "utf8");
const STREAMS = ["stdin", "stdout", "stderr"];
const quotedIn = (text) => [...text.matchAll(/`(\w+)`/g)].map(([, name]) => name);

test("the files, functions and requests that the maintainers' page names exist", () => {
  const paths = [...PAGE.matchAll(/`((?:core|posix)\/[\w./-]+)`/g)].map(([, path]) => path);
  expect(paths.filter((path) => !existsSync(new URL(path, PACKAGES)))).toEqual([]);

  const steps = [...PAGE.matchAll(/^\| \d+ \| `(.+?)` \| (.+?) \|/gm)];
  expect(steps).toHaveLength(20);
  for (const [, path, names] of steps) {
    const definition = (name) => new RegExp(`^(export (async )?(function|class) | *)${name}\\b`, "m");
    for (const name of quotedIn(names)) expect(readFileSync(new URL(path, PACKAGES), "utf8")).toMatch(definition(name));
  }

  const requests = quotedIn(/A file shell's requests \|\n(.*?)\n\n/s.exec(PAGE)[1].replace(/^\|.*?\|/gm, ""));
  expect(requests.filter((name) => !FILE_SHELL.includes(`\n${name}()`))).toEqual(["nofollow_"]);
});

test("the bytes on the maintainers' page are those that a real shell exchanges", async (context) => {
  const { target } = await privateEnv(context, { userland: "dash-gnu", with: ["bash"] });
  let seen = {};
  const note = (stream, bytes) => (seen[stream] = (seen[stream] ?? "") + bytes.toString("latin1"));
  const open = async (argv) => {
    const channel = spawnChannel(target, argv);
    const { stdin } = channel;
    // Only a channel that has been sent a request since the capture began is captured, not one that is still booting.
    let capture;
    const write = (bytes, _encoding, done) => {
      if (!bytes.toString().startsWith("{")) {
        capture = seen;
        note("stdin", bytes);
      }
      stdin.write(bytes, done);
    };
    for (const name of ["stdout", "stderr"]) channel[name].on("data", (bytes) => capture === seen && note(name, bytes));
    return { ...channel, stdin: new Writable({ write }) };
  };
  const env = envOnChannels(context, target, { open });
  const capture = async (call) => {
    seen = {};
    await call();
    const generalize = (text) =>
      text
        .replace(/[\da-f]{24}/g, "NONCE")
        .replaceAll(target.cwd, "/work")
        .replace(/=\d+ _hard_limit=\d+/, "=SOFT _hard_limit=HARD")
        .replace(/'\S*bash'/, "'BASH'")
        .replace(/started \d+@p\d+ \d+ \d+/, "started IDENTITY RELAY RELAY")
        .replaceAll("\xff", "\\xff")
        .replaceAll("\n", "\\n");
    return STREAMS.map((stream) => generalize(seen[stream]));
  };
  const [write, failedWrite, exec] = [...PAGE.matchAll(/```text\n(std.*?)```/gs)].map(([, block]) =>
    STREAMS.map((stream) => [...block.matchAll(new RegExp(`^${stream} +(.*)`, "gm"))].map(([, text]) => text).join("")),
  );

  unwrap(await env.connect());
  expect(await capture(() => env.writeFile("notes.txt", "hello\n"))).toEqual(write);
  expect(await capture(() => env.exec("echo hi"))).toEqual(exec);
  unwrap(await env.exec("rm notes.txt; mkdir notes.txt"));
  expect(await capture(() => env.writeFile("notes.txt", "hello\n"))).toEqual([write[0], ...failedWrite.slice(1)]);
});
