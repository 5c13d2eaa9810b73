import assert from "node:assert/strict";
import type { ExecutionEnv } from "@execenv/core";
import { quote } from "@execenv/core/internal";
import { type Case, clause } from "../../kit/case.ts";
import { awaitedLater, fails, gives, must } from "../../kit/expect.ts";
import { awaitGone, pidOf } from "../../kit/processes.ts";
import { LONG_SLEEP, sleeper } from "../../kit/shell-text.ts";
import { whilePending } from "../../kit/streams.ts";

export const connectingCases: Case[] = clause(
  "Life cycle: an env connects on first use; connect is idempotent and shared by concurrent callers, and gives plain, versioned JSON without secrets.",
  {
    id: "connect.first-use",
    title: "an env does nothing until its first call, and then knows its target",
    async run({ create, sh, prints, at, dir }) {
      const env = await create({ init: `mkdir -p ${quote(dir)}; : >${quote(at("connected"))}` });
      await prints("sleep 0.3; ls -A", "");
      assert.equal(env.target, undefined, "The env was connected before its first call.");
      await gives(env.exists(at("connected")), true);
      const { kind, cwd, target } = env as ExecutionEnv;
      assert.match(kind, /^\S+$/);
      assert.match(cwd, /^\//);
      assert.equal(target?.os.replace("android", "linux"), (await sh("uname -s")).trim().toLowerCase());
    },
  },
  {
    id: "connect.shared",
    title: "callers that overlap share one connect, and a later one repeats its answer",
    async run({ create, at, dir }) {
      const env = await create({ init: `mkdir -p ${quote(dir)}; echo ran >>${quote(at("count"))}` });
      const [first, second] = await Promise.all([
        must(env.connect()),
        must(env.connect()),
        must(env.exec("true")),
        must(env.exists("/")),
      ]);
      assert.deepEqual(second, first);
      await gives(env.connect(), first);
      await gives(env.readTextFile(at("count")), "ran\n");
    },
  },
  {
    id: "connect.handle",
    title: "a handle is plain JSON with a version and a kind, and neither it nor the log holds a variable",
    async run({ create }) {
      const lines: string[] = [];
      const log = (line: string): void => void lines.push(line);
      const env = await create({
        env: { TOKEN: "hunter2" },
        init: "export KEY=hunter2",
        logger: { debug: log, info: log, warn: log, error: log },
      });
      const handle = await must(env.connect());
      assert.deepEqual(JSON.parse(JSON.stringify(handle)), handle);
      assert.ok(Number.isInteger(handle.version), "The handle has no version.");
      assert.equal(handle.kind, env.kind);
      await must(env.exec("true", { env: { MORE: "hunter2" } }));
      await env.destroy();
      assert.doesNotMatch(JSON.stringify([handle, lines]), /hunter2|PRIVATE KEY/);
    },
  },
  {
    id: "connect.abort-one",
    title: "one caller's abort does not end the connect for another",
    async run({ create }) {
      const env = await create({ init: "sleep 0.3" });
      const controller = new AbortController();
      const [leaving, staying] = [awaitedLater(env.connect(controller.signal)), awaitedLater(env.connect())];
      controller.abort();
      await fails(leaving, "aborted");
      await must(staying);
    },
  },
  {
    id: "connect.abort-all",
    title: "a connect that its only caller aborts is given up, and the next call starts anew",
    async run(context) {
      await context.openBeside();
      const env = await context.create({
        init: `(cd ${quote(context.dir)} && { [ -e init.pid ] || ${sleeper("init")}; })`,
      });
      const controller = new AbortController();
      const connecting = awaitedLater(env.connect(controller.signal));
      await whilePending(connecting, pidOf(context, "init"));
      controller.abort();
      await fails(connecting, "aborted");
      await awaitGone(context, "init");
      await must(env.connect());
    },
  },
  {
    id: "connect.timeout",
    title: "connectTimeoutMs bounds the connect, init included",
    async run({ create }) {
      const env = await create({ init: LONG_SLEEP, connectTimeoutMs: 500 });
      const start = performance.now();
      await fails(env.connect(), "connect_failed");
      assert.ok(performance.now() - start < 20_000, "The connect outlasted its timeout by far.");
    },
  },
);
