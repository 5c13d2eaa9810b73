import assert from "node:assert/strict";
import type { Command, ExecStreamOptions, RunningCommand } from "@execenv/core";
import { quote } from "@execenv/core/internal";
import { type Case, clause } from "../../kit/case.ts";
import { Skip } from "../../kit/context.ts";
import { KIB, MIB } from "../../kit/data.ts";
import { fails, gives, must, sameBytes } from "../../kit/expect.ts";
import type { Fixture } from "../../kit/fixture.ts";
import { assertGone, assertRunning, awaitGone, pidOf } from "../../kit/processes.ts";
import { awaitFile, filler, LONG_SLEEP, lineOf, printBytes, sleeper } from "../../kit/shell-text.ts";
import { Reader } from "../../kit/streams.ts";
import { isLinux } from "../../kit/target.ts";

const SIZE = { cols: 80, rows: 24 };
const [CTRL_C, CTRL_P, CTRL_Q, CTRL_S, CTRL_Z] = ["\x03", "\x10", "\x11", "\x13", "\x1a"];
/** Prints the terminal's size. Where toybox has no `stty`, mksh sets LINES and COLUMNS from the terminal. */
const PRINT_SIZE = `stty size 2>/dev/null || sh -c 'echo "$LINES $COLUMNS"'`;
const UP_WITH_CHILD = `${sleeper("child", "trap '' HUP")} & ${awaitFile("child.pid")}; echo up`;

function requireTerminals({ env }: Fixture): void {
  if (!env.supports("pty")) throw new Skip("The env does not support terminals.");
}

function inTerminal(ctx: Fixture, text: Command, options?: ExecStreamOptions): [RunningCommand, Reader] {
  requireTerminals(ctx);
  const command = ctx.stream(text, { pty: SIZE, ...options });
  return [command, new Reader(command)];
}

/** Runs a command in a terminal, asserts its exit code, and returns all its output. */
async function outputOf(ctx: Fixture, text: Command, exitCode: number, options?: ExecStreamOptions): Promise<string> {
  return (await inTerminal(ctx, text, options)[1].exits(exitCode)).stdout.toString();
}

function withCarriageReturns(bytes: Uint8Array): Buffer {
  return Buffer.from(Buffer.from(bytes).toString("latin1").replaceAll("\n", "\r\n"), "latin1");
}

export const terminalCases: Case[] = [
  ...clause(
    "Terminals: with pty, a command has a controlling terminal of that size, which shows nothing but the command.",
    {
      id: "pty.output",
      title: "all three streams and /dev/tty are the terminal, whose bytes come as stdout, whole to the last",
      async run(ctx) {
        const bytes = Uint8Array.from({ length: 256 }, (_, byte) => (byte + 0xc1) % 256);
        const streams = "test -t 0 && test -t 1 && test -t 2 && echo out && echo err >&2 && echo tty >/dev/tty";
        const [, reader] = inTerminal(ctx, `${streams}; ${filler(2 * MIB)}; ${printBytes(bytes)}; exit 3`);
        await reader.exits(3);
        const text = Buffer.from(`out\nerr\ntty\n${lineOf("y").repeat(2 * KIB)}`);
        sameBytes(reader.stdout, withCarriageReturns(Buffer.concat([text, bytes])));
        assert.equal(reader.stderr.length, 0);
      },
    },
    {
      id: "pty.size",
      title: "the size is right from the start, resize sends WINCH, and without a terminal it is invalid",
      async run(ctx) {
        const text = `${PRINT_SIZE}; trap ': >winch' WINCH; echo up; ${awaitFile("winch")}; ${PRINT_SIZE}`;
        const [command, reader] = inTerminal(ctx, text, { pty: { cols: 132, rows: 43 } });
        await reader.until("up\r\n");
        await fails(command.resize({ cols: 0, rows: 24 }), "invalid");
        await fails(command.resize({ cols: 80, rows: 65_536 }), "invalid");
        await must(command.resize({ cols: 300, rows: 7 }));
        assert.equal((await reader.exits(0)).stdout.toString(), "43 132\r\nup\r\n7 300\r\n");
        await fails(command.resize(SIZE), "invalid");
        await using plain = ctx.stream(LONG_SLEEP);
        await fails(plain.resize(SIZE), "invalid");
      },
    },
    {
      id: "pty.held",
      title: "the call ends with its command; a child that ignores HUP lives on, and one that does not ends",
      async run(ctx) {
        const text = `${sleeper("plain")} & ${awaitFile("plain.pid")}; ${UP_WITH_CHILD}`;
        assert.equal(await outputOf(ctx, text, 0), "up\r\n");
        await awaitGone(ctx, "plain");
        await assertRunning(ctx, "child");
        await ctx.sh(`kill ${await pidOf(ctx, "child")}`);
      },
    },
  ),
  ...clause(
    "Terminals: write types into the terminal, closeStdin gives end of input, and control keys send their signals.",
    {
      id: "pty.input",
      title: "what is written at once is all read, and after closeStdin every reader gets end of input",
      async run(ctx) {
        const lines = Array.from({ length: 2000 }, (_, index) => `line ${index} of the input, é\n`).join("");
        const [command, reader] = inTerminal(ctx, "cat >got; cat; exit 4");
        // The terminal consumes Ctrl-Q for flow control. Docker must not treat Ctrl-P Ctrl-Q as its detach keys.
        const calls = [command.write(lines), command.write(`${CTRL_P}${CTRL_Q}no end`), command.closeStdin()];
        await Promise.all([reader.exits(4), ...calls.map((call) => must(call))]);
        await gives(ctx.env.readTextFile(ctx.at("got")), `${lines}${CTRL_P}no end`);

        const [asked, answer] = inTerminal(ctx, 'read -r name; echo "hello $name"', { stdin: "pipe" });
        await must(asked.write("you\r"));
        assert.equal((await answer.exits(0)).stdout.toString(), "you\r\nhello you\r\n");
        await fails(asked.write("x"), "invalid");
      },
    },
    {
      id: "pty.interrupt",
      title: "Ctrl-C gives 130, also at once or again and again in a flood, unless the command catches it",
      async run(ctx) {
        const [early, reader] = inTerminal(ctx, LONG_SLEEP.split(" "));
        await must(early.write(CTRL_C));
        await reader.exits(130);

        const [flood, flooded] = inTerminal(ctx, ["yes", lineOf("y").trimEnd()]);
        await flooded.until(64 * KIB);
        const pressing = async (): Promise<void> => {
          for (let press = 0; press < 20 && (await flood.write(CTRL_C)).ok; press++);
        };
        await Promise.all([pressing(), flooded.exits(130)]);

        const [catching, caught] = inTerminal(ctx, `trap ': >int' INT; echo up; ${awaitFile("int")}; exit 5`);
        await caught.until("up\r\n");
        await must(catching.write(CTRL_C));
        await caught.exits(5);
      },
    },
    {
      id: "pty.job-control",
      title: "an interactive shell can stop, resume and interrupt a job, and ends at closeStdin",
      async run(ctx) {
        await must(
          ctx.env.writeFile(ctx.at("job"), `echo started; read -r word; echo "got $word"; exec ${LONG_SLEEP}\n`),
        );
        const [shell, reader] = inTerminal(ctx, ["sh", "-i"], { env: { PS1: "$?> ", ENV: null, HISTFILE: "" } });
        const answers = async (keys: string, wanted: string): Promise<void> => {
          const seen = reader.stdout.length;
          await must(shell.write(keys));
          while (!reader.stdout.includes(wanted, seen)) await reader.until(reader.stdout.length + 1);
        };
        await reader.until("0> ");
        await answers("sh job\r", "started");
        await answers(CTRL_Z, "> ");
        await answers("fg\r", "sh job");
        await answers("on\r", "got on");
        await answers(CTRL_C, "130> ");
        await answers("(exit 6)\r", "6> ");
        await must(shell.closeStdin());
        await reader.exits(6);
      },
    },
  ),
  ...clause(
    "Terminals: a command's text, folder, variables, status and end mean what they mean without one.",
    {
      id: "pty.launch",
      title: "an argv, long text, cwd, 127 and death by signal are as without a terminal",
      async run(ctx) {
        requireTerminals(ctx);
        const long = `: '${"é\n".repeat(100 * KIB)}'; test -t 0 && pwd`;
        await Promise.all([
          outputOf(ctx, ["printf", "<%s>", "$HOME *", "", "it's"], 0).then((text) =>
            assert.equal(text, "<$HOME *><><it's>"),
          ),
          outputOf(ctx, long, 0).then((text) => assert.equal(text, `${ctx.dir}\r\n`)),
          outputOf(ctx, ["execenv-no-such-program"], 127).then((text) => assert.match(text, /execenv-no-such-program/)),
          outputOf(ctx, "kill -KILL $$", 137).then((text) => assert.equal(text, "")),
          outputOf(ctx, `kill -TERM 0; ${LONG_SLEEP}`, 143),
          outputOf(ctx, "kill -KILL 0", 137),
          inTerminal(ctx, `: >${quote(ctx.at("ran"))}`, { cwd: ctx.at("missing") })[1].fails("spawn_error"),
        ]);
        await ctx.prints("ls -A", "");
      },
    },
    {
      id: "pty.variables",
      title: "variables arrive but are in no process list, TERM has a default, and destroy ends the command",
      async run(context) {
        requireTerminals(context);
        const ctx = await context.open({ init: "export FROM_INIT=i GONE=g", env: { FROM_ENV: "e" } });
        const print = 'echo "$TERM $FROM_INIT $FROM_ENV ${GONE-unset}"';
        assert.equal(await outputOf(ctx, print, 0, { env: { TERM: "vt100", GONE: null } }), "vt100 i e unset\r\n");
        const secret = `secret-${Math.random()}`;
        const [, reader] = inTerminal(ctx, `${print}; echo "$SECRET"; ${LONG_SLEEP}; :`, { env: { SECRET: secret } });
        await reader.until(`${secret}\r\n`);
        assert.equal(reader.stdout.toString(), `xterm-256color i e g\r\n${secret}\r\n`);
        const list = await ctx.sh(isLinux(ctx) ? "cat /proc/[0-9]*/cmdline; :" : "ps -A -ww -o args=");
        assert.ok(list.includes("$SECRET") && !list.includes(secret), "The process list shows a variable's value.");
        await ctx.env.destroy();
        await reader.fails("destroyed");
      },
    },
    {
      id: "pty.kill",
      title: "kill, abort, a timeout and leaving the loop end the command and its children",
      async run(ctx) {
        const start = async (options?: ExecStreamOptions, first = ":"): Promise<[RunningCommand, Reader]> => {
          await ctx.sh("rm -f child.pid");
          const text = `${first}; (${UP_WITH_CHILD}); while :; do sleep 1; [ -d "$PWD" ] || exit; done`;
          const [command, reader] = inTerminal(ctx, text, options);
          await reader.until("up\r\n");
          return [command, reader];
        };
        // An orphaned child can be found only by its process marker, which needs Linux. Elsewhere the case kills it.
        const assertEnded = (): Promise<unknown> =>
          isLinux(ctx) ? assertGone(ctx, "child") : ctx.exec("kill $(cat child.pid)");

        const [killed, reader] = await start();
        await must(killed.write(CTRL_S));
        await must(killed.kill());
        await reader.exits(143);
        await assertEnded();

        const [signalled, trapped] = await start({}, "trap 'exit 9' USR1");
        await must(signalled.kill({ signal: "USR1" }));
        await trapped.exits(9);

        const controller = new AbortController();
        const [, aborted] = await start({ abortSignal: controller.signal });
        controller.abort();
        await aborted.fails("aborted");
        await assertEnded();

        await inTerminal(ctx, LONG_SLEEP, { timeoutMs: 100 })[1].fails("timeout");
        for await (const _event of ctx.stream(`${sleeper("left")} & ${awaitFile("left.pid")}; echo; wait`, {
          pty: SIZE,
        }))
          break;
        await assertGone(ctx, "left");
      },
    },
  ),
  ...clause("Terminals: a lost link is transport_lost, and the command ends when its connection closes.", {
    id: "transport.cut-pty",
    title: "a terminal whose link is cut is transport_lost, and its command ends although it ignores HUP",
    async run(context) {
      const cut = context.fault("cutTransport");
      requireTerminals(context);
      const ctx = await context.open();
      const [, reader] = inTerminal(ctx, `trap '' HUP; ${UP_WITH_CHILD}; wait`);
      await reader.until("up\r\n");
      await cut(ctx.env);
      assert.equal((await reader.fails("transport_lost")).mayHaveRun, true);
      await awaitGone(ctx, "child");
      assert.equal(await outputOf(ctx, "echo again", 0), "again\r\n");
    },
  }),
];
