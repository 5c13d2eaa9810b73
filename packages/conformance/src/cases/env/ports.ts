import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { buffer, text } from "node:stream/consumers";
import { type Case, clause } from "../../kit/case.ts";
import { ALL_BYTES, MIB } from "../../kit/data.ts";
import { fails, forEach, sameBytes } from "../../kit/expect.ts";
import { prepareFlood } from "../../kit/flood.ts";
import {
  assertReset,
  dial,
  findLocalPort,
  isLocalPortFree,
  receives,
  reservePort,
  serveAndForward,
} from "../../kit/ports.ts";

const GREETER = 'echo ready; read -r name && echo "hello $name"';
/** More than the 10 channels that sshd's default `MaxSessions` allows on one connection. */
const CONNECTIONS = 16;

export const portCases: Case[] = clause(
  "Ports: forwardPort gives a loopback port that reaches a server on the target's loopback, with many connections, half-close and back-pressure.",
  {
    id: "forward.conversation",
    title: "either side may speak first, and the server's close is the client's end",
    async run({ open, ended }) {
      const socket = dial(await serveAndForward(await open(), GREETER), ended);
      await receives(socket, "ready\n");
      socket.write("world\n");
      assert.equal(await text(socket), "hello world\n");
    },
  },
  {
    id: "forward.half-close",
    title: "a client that has closed its side gets the whole answer, and no byte changes either way",
    async run({ open, ended }) {
      const sent = Buffer.concat([ALL_BYTES, randomBytes(2 * MIB)]);
      const socket = dial(await serveAndForward(await open(), "cat >got; sleep 0.3; cat got"), ended);
      sameBytes(await buffer(socket.end(sent)), sent);
    },
  },
  {
    id: "forward.many",
    title: "many connections are open at once, each gets its own answer, and commands still run",
    async run({ open, ended }) {
      const ctx = await open();
      const forwarded = await serveAndForward(ctx, GREETER);
      const sockets = [];
      // Connect one at a time, because nc has a short listen backlog.
      for (let count = 0; count < CONNECTIONS; count++) {
        const socket = dial(forwarded, ended);
        await receives(socket, "ready\n");
        sockets.push(socket);
      }
      await ctx.prints("echo on", "on\n");
      for (const [index, socket] of sockets.entries()) socket.write(`${index}\n`);
      const expected = sockets.map((_, index) => `hello ${index}\n`);
      assert.deepEqual(await Promise.all(sockets.map(text)), expected);
    },
  },
  {
    id: "forward.back-pressure",
    title: "a client that pauses stops its server, not the env or another connection, and then gets every byte",
    async run({ open, ended }) {
      const ctx = await open();
      const flood = await prepareFlood(ctx);
      const forwarded = await serveAndForward(
        ctx,
        `read -r wish; [ "$wish" = all ] || exec echo little; ${flood.command}`,
      );
      const [paused, other] = [dial(forwarded, ended), dial(forwarded, ended)];
      paused.write("all\n");
      await once(paused, "readable");
      await flood.assertBlocks();
      other.write("some\n");
      assert.equal(await text(other), "little\n");
      await flood.assertComplete(await buffer(paused));
    },
  },
  {
    id: "forward.no-server",
    title: "a connection is reset while nothing listens, and a server that starts later is reached",
    async run({ open, ended }) {
      const port = await reservePort(await open());
      const forwarded = await port.forward();
      await assertReset(dial(forwarded, ended));
      await port.serve("echo up");
      assert.equal(await text(dial(forwarded, ended)), "up\n");
    },
  },
  {
    id: "forward.close",
    title: "close and destroy each reset the connections and free the local port",
    async run({ open, ended }) {
      const ctx = await open();
      const port = await reservePort(ctx);
      await port.serve(GREETER);
      const localPort = await findLocalPort();
      await forEach(["close", "destroy"], async (way) => {
        const forwarded = await port.forward({ localPort });
        assert.equal(forwarded.port, localPort);
        const socket = dial(forwarded, ended);
        await receives(socket, "ready\n");
        await (way === "close" ? forwarded.close() : ctx.env.destroy());
        await assertReset(socket);
        assert.ok(await isLocalPortFree(localPort), "The local port is still taken.");
        await forwarded.close();
      });
      await fails(ctx.env.forwardPort(port.number), "destroyed");
    },
  },
  {
    id: "forward.invalid",
    title: "a port that is out of range, or a local one that is taken, is invalid",
    async run(context) {
      const { env } = context;
      const port = await reservePort(context);
      await forEach([0, -1, 1.5, 65_536, Number.NaN], (number) => fails(env.forwardPort(number), "invalid"));
      await fails(env.forwardPort(port.number, { localPort: 65_536 }), "invalid");
      const first = await port.forward();
      const second = env.forwardPort(port.number, { localPort: first.port });
      assert.equal((await fails(second, "invalid").finally(() => first.close())).reason, "port_in_use");
    },
  },
  {
    id: "transport.cut-port",
    title: "a cut resets a forwarded connection, and the next one works",
    async run({ fault, open, ended }) {
      const cut = fault("cutTransport");
      const ctx = await open();
      const forwarded = await serveAndForward(ctx, GREETER);
      const socket = dial(forwarded, ended);
      await receives(socket, "ready\n");
      await cut(ctx.env);
      await assertReset(socket);
      await receives(dial(forwarded, ended), "ready\n");
    },
  },
);
