import assert from "node:assert/strict";
import {
  type Command,
  type CommonOptions,
  ConfigError,
  EnvError,
  type ExecOptions,
  type ExecutionEnv,
  ExecutionError,
  FileError,
  RemoteExecutionError,
  type Result,
} from "@execenv/core";
import { type Case, clause } from "../../kit/case.ts";
import { fails, forEach } from "../../kit/expect.ts";
import { fileCalls, pathCalls } from "../../kit/file-calls.ts";
import { LONG_SLEEP } from "../../kit/shell-text.ts";
import { chunksOf, Reader } from "../../kit/streams.ts";

/** Casts a value so that a case can pass an argument of the wrong type, as a JavaScript caller could. */
const wrong = (value: unknown): never => value as never;

/** With these options an env cannot connect, so any call that needs the target fails with `connect_failed`. */
const UNREACHABLE: CommonOptions = { init: "exit 1" };

export const errorCases: Case[] = [
  ...clause(
    "Errors: no method throws; an unknown option, an empty path, a NUL or a bad timeout is invalid, before any I/O.",
    {
      id: "invalid.path",
      title: "an empty path, a NUL or what is no string is invalid for every call",
      async run(context) {
        const env = await context.create(UNREACHABLE);
        await forEach(["", context.at("a\0b"), wrong(undefined), wrong(7)], async (path: string) => {
          await forEach(pathCalls(env, path), (call) => fails(call(), "invalid"));
          await fails(env.absolutePath(path), "invalid");
          await fails(env.renameFile(context.at("f"), path), "invalid");
          await fails(env.createSymlink(path, context.at("f")), "invalid");
        });
      },
    },
    {
      id: "invalid.option",
      title: "an unknown option is invalid, and the error names it",
      async run(context) {
        const env = await context.create(UNREACHABLE);
        const [path, options] = [context.at("f"), wrong({ recursve: true })];
        const calls: Record<string, () => Promise<Result<unknown, EnvError>>> = {
          exec: () => env.exec("true", options),
          execStream: () => env.execStream("true", options).wait(),
          readStream: () => env.readStream(path, options),
          writeStream: () => env.writeStream(path, chunksOf(), options),
          walk: () => env.walk(path, options),
          createDir: () => env.createDir(path, options),
          remove: () => env.remove(path, options),
          createTempFile: () => env.createTempFile(options),
        };
        await forEach(calls, async (call) => assert.match((await fails(call(), "invalid")).message, /recursve/));
      },
    },
    {
      id: "invalid.timeout",
      title: "a timeout that is not a positive finite number is invalid",
      async run(context) {
        const env = await context.create(UNREACHABLE);
        await forEach([0, -1, Number.NaN, Number.POSITIVE_INFINITY, wrong("5")], async (value: number) => {
          await fails(env.exec("true", { timeoutMs: value }), "invalid");
          await fails(env.exec("true", { idleTimeoutMs: value }), "invalid");
        });
      },
    },
    {
      id: "invalid.command",
      title: "an empty argv, a NUL or an empty cwd is invalid, and has not run",
      async run(context) {
        const env = await context.create(UNREACHABLE);
        await forEach<Command>(
          [[], [""], "echo a\0b", ["echo", "a\0b"], wrong(undefined), wrong(["echo", 1])],
          async (command) => {
            assert.equal((await fails(env.exec(command), "invalid")).mayHaveRun, false);
          },
        );
        const bad: ExecOptions[] = [
          { cwd: "" },
          { cwd: "/a\0b" },
          { env: { A: "a\0b" } },
          { maxOutputBytes: -1 },
          { stdin: wrong(1) },
        ];
        await forEach(bad, (options) => fails(env.exec("true", options), "invalid"));
      },
    },
    {
      id: "invalid.argument",
      title: "content, a mode, a range or a limit of the wrong kind is invalid",
      async run(context) {
        const env = await context.create(UNREACHABLE);
        const path = context.at("f");
        await fails(env.writeFile(path, wrong(undefined)), "invalid");
        await fails(env.appendFile(path, wrong({})), "invalid");
        await fails(env.writeStream(path, wrong(7)), "invalid");
        await forEach([-1, 0.5, 0o10000, wrong("644")], (mode: number) => fails(env.setMode(path, mode), "invalid"));
        await forEach([{ start: -1 }, { length: 0.5 }], (range) => fails(env.readStream(path, range), "invalid"));
        await forEach([{ maxDepth: -1 }, { maxEntries: -1 }], (limits) => fails(env.walk(path, limits), "invalid"));
      },
    },
  ),
  ...clause("Errors: a signal that is already aborted ends any call with aborted, before any I/O.", {
    id: "invalid.already-aborted",
    title: "a call whose signal is already aborted does nothing",
    async run(context) {
      const abortSignal = AbortSignal.abort();
      const check = async (env: ExecutionEnv): Promise<void> => {
        await forEach(fileCalls(env, context.at("f"), abortSignal), (call) => fails(call(), "aborted"));
        const touch = ["touch", context.at("ran")];
        assert.equal((await fails(env.exec(touch, { abortSignal }), "aborted")).mayHaveRun, false);
        await new Reader(env.execStream(touch, { abortSignal })).fails("aborted");
        await fails(env.connect(abortSignal), "aborted");
      };
      await check(context.env);
      await check(await context.create(UNREACHABLE));
      await context.prints("ls -A", "");
    },
  }),
  ...clause("Errors: every error extends EnvError, has code, retryable and mayHaveRun, and survives JSON.", {
    id: "errors.json",
    title: "each kind of call fails with its own class of error, which survives JSON",
    async run({ env, exec, at }) {
      const errors = new Map<typeof EnvError | typeof FileError | typeof ExecutionError, EnvError>([
        [FileError, await fails(env.readTextFile(at("missing")), "not_found")],
        [ExecutionError, await fails(exec(LONG_SLEEP, { timeoutMs: 50 }), "timeout")],
        [RemoteExecutionError, await fails(env.connect(AbortSignal.abort()), "aborted")],
      ]);
      for (const [type, error] of errors) {
        const copy = EnvError.fromJSON(JSON.parse(JSON.stringify(error)));
        assert.ok(error instanceof type && copy instanceof type, `${error.code} is no ${type.name}.`);
        assert.deepEqual(copy.toJSON(), error.toJSON());
        assert.deepEqual(
          [typeof copy.retryable, typeof copy.mayHaveRun, copy.message !== ""],
          ["boolean", "boolean", true],
        );
      }
    },
  }),
  ...clause("Errors: a target that could not be asked is never a verdict on a path.", {
    id: "errors.no-verdict",
    title: "when the env cannot connect, no file call answers about the path",
    async run(context) {
      const env = await context.create(UNREACHABLE);
      await fails(env.exists(context.at("f")), "connect_failed");
      await fails(env.canonicalChain(context.at("f")), "connect_failed");
      await fails(env.remove(context.at("f"), { force: true }), "connect_failed");
    },
  }),
  ...clause("Options: a factory checks its options and throws a ConfigError.", {
    id: "errors.config",
    title: "a bad common option is a ConfigError from the factory",
    run: ({ create }) =>
      forEach<CommonOptions>(
        [{ homeDir: "relative" }, { cwd: "" }, { execTimeoutMs: 0 }, { connectTimeoutMs: -1 }, { env: { "A-B": "x" } }],
        (options) =>
          assert.rejects(create(options), (error) => error instanceof ConfigError && error.code.startsWith("config.")),
      ),
  }),
];
