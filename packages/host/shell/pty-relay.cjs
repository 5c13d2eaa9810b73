// Runs one terminal in a separate process, because node-pty leaks the terminal's descriptor to every later child
// process. Descriptor 3 carries input and output. The first IPC message says what to start, and later ones resize.
const { writeSync } = require("node:fs");
const { Socket } = require("node:net");
const { setTimeout: sleep } = require("node:timers/promises");

const RETRY_MS = 2;
const client = new Socket({ fd: 3 });

// Exiting closes the terminal, and the kernel then sends SIGHUP to the terminal's POSIX session.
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

// node-pty's write() blocks when the terminal's input buffer is full. Output would then go unread, causing a deadlock.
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
