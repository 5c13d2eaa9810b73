import { expect, test } from "vitest";
import { inNewProcess } from "./fixtures.ts";

/** Runs commands of every kind, reports, and at the next message ends in the way that `workerData` names. */
const WORKER = `
  const { parentPort, workerData } = require("node:worker_threads");
  import("@execenv/host").then(async ({ createHostEnv }) => {
    const env = createHostEnv();
    const run = () => env.exec("cat /dev/stdin >/dev/stdout #" + "long".repeat(40000), { stdin: "in" });
    const results = await Promise.all([run(), run(), run(), run()]);
    await env.execStream("true", { pty: { cols: 80, rows: 24 } }).wait();
    await env.startBackground("sleep 60");
    await env.openBound("/etc/passwd");
    parentPort.postMessage(results.map(({ value }) => value.stdout).join(""));
    await new Promise((resolve) => parentPort.once("message", resolve));
    if (workerData === "destroys its env") await env.destroy();
    if (workerData === "exits") process.exit();
    for (let turn = 0; workerData === "is terminated" && turn < 1000; turn++) {
      await Promise.all([run(), run()]);
      parentPort.postMessage("busy");
    }
  });`;

test.each(["destroys its env", "exits", "is terminated"])(
  "a worker thread that runs commands and %s leaves the main thread's files open",
  async (ending) => {
    const seen = await inNewProcess(`
      const { Worker } = await import("node:worker_threads");
      const { once } = await import("node:events");
      const warnings = [];
      const worker = new Worker(${JSON.stringify(WORKER)}, { eval: true, execArgv: [], stderr: true, workerData: "${ending}" });
      worker.stderr.on("data", (text) => warnings.push(String(text)));
      const exited = once(worker, "exit");
      const [output] = await once(worker, "message");
      const files = Array.from({ length: 60 }, () => fs.openSync("/etc/passwd"));
      worker.postMessage("end");
      if ("${ending}" === "is terminated") await once(worker, "message").then(() => worker.terminate());
      await exited;
      return { output, warnings, closed: files.filter((fd) => !fs.existsSync("/proc/self/fd/" + fd)).length };`);
    expect(seen).toEqual({ output: "inininin", warnings: [], closed: 0 });
  },
);

test("commands run in a worker thread of a runtime that lacks Node's private releaseFD", async () => {
  const worker = `
    const { parentPort } = require("node:worker_threads");
    (async () => {
      const file = await require("node:fs/promises").open("/dev/null");
      const handle = Object.getOwnPropertySymbols(file).map((key) => file[key]).find((value) => value?.releaseFD);
      delete Object.getPrototypeOf(handle).releaseFD;
      await file.close();
      const env = (await import("@execenv/host")).createHostEnv();
      const run = async () => (await env.exec("cat; [ -p /dev/stdin ] || echo ' by socket'", { stdin: "in" })).value?.stdout;
      parentPort.postMessage([await run(), await run()]);
      await env.destroy();
    })();`;
  const seen = await inNewProcess(`
    const { Worker } = await import("node:worker_threads");
    const { once } = await import("node:events");
    return (await once(new Worker(${JSON.stringify(worker)}, { eval: true, execArgv: [] }), "message"))[0];`);
  expect(seen).toEqual(["in by socket\n", "in by socket\n"]);
});
