import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createAdbEnv } from "@execenv/adb";
import { EnvError } from "@execenv/core";
import { createDeviceEnv } from "@execenv/device";
import { createDockerEnv } from "@execenv/docker";
import { createE2bEnv } from "@execenv/e2b";
import { createK8sEnv } from "@execenv/k8s";
import { createLanes } from "@execenv/lanes";
import { createSshEnv } from "@execenv/ssh";
import { expect, onTestFinished, test } from "vitest";
import { WebSocketServer } from "ws";
import { listen } from "./servers.ts";

const MIB = 2 ** 20;
const NOISE = Buffer.from(Array.from({ length: 65_536 }, (_, at) => (at * 2_654_435_761) >>> 24));
const LETTERS = Buffer.alloc(65_536, "x");
const MAX_REQUESTS = 500;
let sent;
let requests;

/** Writes far more than a client should ever read. A client that reads it all reaches the end, and fails the test. */
function flood(stream, block) {
  const more = () => {
    while (!stream.destroyed && sent < 160 * MIB) {
      sent += block.length;
      if (!stream.write(block)) return;
    }
    stream.end();
  };
  stream.on("drain", more);
  more();
}

const raw = (head, block) => () => createServer((socket) => (socket.write(head), flood(socket.resume(), block)));

/** A server that answers with the first route whose pattern matches the path: a handler function, or else a JSON value. */
function http(routes, upgrade) {
  return () => {
    const server = createHttpServer((request, response) => {
      const [, answer] = Object.entries(routes).find(([part]) => request.url.includes(part)) ?? [];
      response.setHeader("api-version", "1.44");
      if (answer === undefined || ++requests > MAX_REQUESTS) response.writeHead(404).end();
      else if (typeof answer === "function") answer(response);
      else response.end(JSON.stringify(answer));
    });
    return upgrade ? server.on("upgrade", upgrade) : server;
  };
}

const endless = (status) => (response) => flood(response.writeHead(status), LETTERS);
const page = (response) => response.end("<html>Welcome</html>");
const webSocket = (use) => (request, socket, head) =>
  new WebSocketServer({ noServer: true }).handleUpgrade(request, socket, head, (peer) =>
    use(
      peer.on("error", () => {}),
      socket,
    ),
  );

async function connect(env) {
  const result = await env.connect();
  await env.destroy();
  return result;
}

async function inLane(lane, call) {
  const lanes = createLanes({ version: 1, lanes: { a: lane } }, { variables: {} }).value;
  return call(lanes).finally(() => lanes.close());
}

function kubeconfigFor(at) {
  const folder = mkdtempSync(join(tmpdir(), "execenv-garbage-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const contexts = [{ name: "a", context: { cluster: "a" } }];
  const clusters = [{ name: "a", cluster: { server: `http://${at}`, "insecure-skip-tls-verify": true } }];
  writeFileSync(join(folder, "config"), JSON.stringify({ "current-context": "a", contexts, clusters }));
  return join(folder, "config");
}

const e2bAt = (at) => ({ apiKey: "key", apiUrl: `http://${at}`, sandboxUrl: `http://${at}` });
const bucketAt = (at) => ({ store: "s3://bucket", endpoint: `http://${at}`, accessKeyId: "a", secretAccessKey: "b" });
const CLIENTS = {
  SSH: (at) =>
    connect(createSshEnv({ host: `ssh://me@${at}`, configFile: false, agent: false, knownHostsFile: "/dev/null" })),
  Docker: (at) => connect(createDockerEnv({ dockerHost: `tcp://${at}`, container: "a" })),
  "Docker's pull": (at) =>
    connect(
      createDockerEnv({
        dockerHost: `tcp://${at}`,
        image: "a",
        pull: "always",
        auth: { username: "a", password: "b" },
      }),
    ),
  Kubernetes: (at) => connect(createK8sEnv({ kubeconfig: kubeconfigFor(at), pod: "a" })),
  "Kubernetes' list": (at) =>
    inLane({ type: "k8s", options: { kubeconfig: kubeconfigFor(at), image: "a" } }, firstProblem),
  E2B: (at) => connect(createE2bEnv({ ...e2bAt(at), sandboxId: "a" })),
  "E2B's list": (at) => inLane({ type: "e2b", options: e2bAt(at) }, firstProblem),
  adb: (at) => connect(createAdbEnv({ server: `tcp:${at}`, serial: "a" })),
  "a hub's client": (at) => connect(createDeviceEnv({ hub: `http://${at}`, token: "t".repeat(40), sessionId: "s" })),
  S3: (at) =>
    inLane({ type: "host", options: { workspaceBase: tmpdir() }, snapshots: bucketAt(at) }, (lanes) =>
      lanes.listSessions(),
    ),
};

async function firstProblem(lanes) {
  const result = await lanes.listSandboxes();
  return result.ok ? (result.value.failures[0] ?? result) : result;
}

const CONTAINER = { Id: "a", Name: "/a", State: { Running: true }, Config: {}, HostConfig: {} };
const DAEMON = { _ping: "OK", "/exec": { Id: "e" }, "/containers/a/json": CONTAINER };
const execSaying = (block) => (_request, socket) => {
  socket.write("HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n");
  flood(socket.resume(), block);
};
const PENDING = { metadata: { uid: "u", resourceVersion: "1" }, spec: { containers: [{ name: "c" }] } };
const SANDBOX = { sandboxID: "a", envdVersion: "0.5.2" };

const sized = (text) => `OKAY${text.length.toString(16).padStart(4, "0")}${text}`;
const adbShellSaying = (head, block) => () =>
  createServer((socket) =>
    socket.on("data", (request) => {
      if (request.includes("devices-l")) socket.end(sized("a device transport_id:1\n"));
      else if (request.includes("features")) socket.end(sized("shell_v2"));
      else if (request.includes("host:transport")) socket.write("OKAY");
      else if (request.includes("shell,v2")) flood((socket.write(`OKAY${head}`, "latin1"), socket), block);
    }),
  );

const OVER_HTTP = ["Docker", "Kubernetes", "E2B", "a hub's client", "S3"];
const CASES = [
  ...["SSH", "adb", ...OVER_HTTP].map((client) => [client, "noise without end", raw("", NOISE)]),
  ...OVER_HTTP.flatMap((client) => [
    [client, "a success without end", http({ "/": endless(200) })],
    [client, "a refusal without end", http({ "/": endless(400) })],
  ]),
  ["SSH", "lines without end", raw("", Buffer.alloc(65_536, "hello\r\n"))],
  ["SSH", "a greeting and then noise", raw("SSH-2.0-x\r\n", NOISE)],
  ["Docker", "a web page for a container", http({ _ping: "OK", "/": page })],
  [
    "Docker",
    "a line without end from an exec",
    http(DAEMON, execSaying(Buffer.concat([Buffer.of(1, 0, 0, 0, 0, 1, 0, 0), LETTERS]))),
  ],
  ["Docker's pull", "a line without end", http({ _ping: "OK", "/images/create": endless(200) })],
  ["Kubernetes", "null for a pod", http({ "/": null })],
  ["Kubernetes", "a watch's line without end", http({ watch: endless(200), "pods/a": PENDING })],
  ["Kubernetes", "an event without a pod", http({ watch: (response) => response.end("{}\n"), "pods/a": PENDING })],
  [
    "Kubernetes",
    "a misshapen refusal",
    http({ "/": (response) => response.writeHead(400).end('{"message":"","details":{"causes":1}}') }),
  ],
  ["Kubernetes' list", "the same page without end", http({ "/": { items: [], metadata: { continue: "a" } } })],
  [
    "E2B",
    "noise from envd",
    http({ "sandboxes/a": { ...SANDBOX, state: "running" }, "Process/Start": (response) => flood(response, NOISE) }),
  ],
  ["E2B", "null for a sandbox", http({ "/": null })],
  [
    "E2B's list",
    "the same page without end",
    http({ "/": (response) => response.setHeader("X-Next-Token", "a").end("[]") }),
  ],
  ["adb", "a list of noise", raw("OKAYffff", NOISE)],
  ["adb", "a packet of 4 GiB from a shell", adbShellSaying("\x01\xff\xff\xff\xff", NOISE)],
  [
    "a hub's client",
    "noise on its WebSocket",
    http(
      {},
      webSocket((_peer, socket) => flood(socket, NOISE)),
    ),
  ],
  ["S3", "a listing that stops short", http({ "/": (response) => response.end("<ListBucketResult><Contents><Key>a") })],
  [
    "S3",
    "empty pages without end",
    http({
      "/": (response) =>
        response.end(
          `<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>${requests}</NextContinuationToken></ListBucketResult>`,
        ),
    }),
  ],
];

test.for(CASES)("%s gives up on a server that answers with %s", async ([client, , serve]) => {
  [sent, requests] = [0, 0];
  const { error } = await CLIENTS[client](await listen(serve()));
  expect(error).toBeInstanceOf(EnvError);
  // Garbage must not be reported as a lost sandbox, and must be detected without waiting for a timeout.
  expect([error.code, error.reason].join(), error.message).not.toMatch(/environment_lost|not_found|timeout|config/);
  expect(error.cause?.name, error.message).not.toBe("TypeError");
  expect(sent / MIB).toBeLessThan(128);
  expect(requests).toBeLessThan(MAX_REQUESTS);
});
