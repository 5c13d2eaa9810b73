// Holds one terminal, in a process of its own: node-pty leaves its descriptor open in every later child of its process.
// Descriptor 3 carries the bytes. The first message says what to start, and each later one is a size.
const { writeSync } = require("node:fs");
const { Socket } = require("node:net");
const { setTimeout: sleep } = require("node:timers/promises");

const RETRY_MS = 2;
const client = new Socket({ fd: 3 });

// Our end closes the terminal, which hangs up on its session.
process.on("disconnect", () => process.exit());
client.on("error", () => process.exit());

process.once("message", ({ library, argv: [file, ...args], env, size }) => {
  const terminal = require(library).spawn(file, args, { ...size, env, cwd: "/", encoding: null });
  terminal.onData((bytes) => client.write(bytes) || terminal.pause());
  client.on("drain", () => terminal.resume());
  terminal.onExit(({ exitCode, signal }) => client.end(() => process.exit(signal ? 128 + signal : exitCode)));
  process.on("message", ({ cols, rows }) => {
    terminal.resize(cols, rows);
    process.send("resized");
  });
  passInput(terminal.fd).catch(() => {});
});

// node-pty's own write blocks while the terminal is full, and then nothing would read the output that empties it.
async function passInput(descriptor) {
  for await (const bytes of client.iterator({ destroyOnReturn: false })) {
    for (let sent = 0; sent < bytes.length; ) {
      try {
        sent += writeSync(descriptor, bytes, sent);
      } catch (error) {
        if (error.code !== "EAGAIN") throw error;
        await sleep(RETRY_MS);
      }
    }
  }
}
