import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { createServer } from "node:tls";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { labE2b, makeCertificate } from "@execenv/lab";
import { Sandbox } from "e2b";
import { expect, test, vi } from "vitest";
import { AGENT, accessTo, at, describeOnLab, foreignSandbox, gatewayFor, SOON, sdkOptions } from "./fixtures.ts";

/** Runs a program that makes an env from the variables alone. */
function node(server, args, variables = {}) {
  const { apiKey, apiUrl, sandboxUrl } = { ...accessTo(), ...at(server) };
  const env = { ...process.env, E2B_API_KEY: apiKey, E2B_API_URL: apiUrl, E2B_SANDBOX_URL: sandboxUrl, ...variables };
  return promisify(execFile)(process.execPath, args, { env, timeout: 50_000 });
}

function client(server, body, variables) {
  return node(server, ["--input-type=module", "-e", `import { createE2bEnv } from "@execenv/e2b"; ${body}`], variables);
}

/** Ends TLS in front of a server, as E2B's load balancer does. Gives the variables that lead to it and trust it. */
async function overTls({ onTestFinished }, { port }) {
  const folder = mkdtempSync(join(tmpdir(), "execenv-e2b-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const { pem, certFile } = await makeCertificate(folder, "e2b");
  const server = createServer({ ...pem, noDelay: true }, (socket) => {
    pipeline(socket, connect({ host: "127.0.0.1", port, noDelay: true }), socket, () => {});
  });
  onTestFinished(() => server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `https://127.0.0.1:${server.address().port}`;
  return { E2B_API_URL: url, E2B_SANDBOX_URL: url, NODE_EXTRA_CA_CERTS: certFile };
}

describeOnLab("a program", () => {
  test("over TLS, E2B_DEBUG skips neither creation nor kill, and nothing keeps Node alive", async (context) => {
    const gateway = await gatewayFor(context);
    const body = `
      const owner = createE2bEnv();
      const guest = createE2bEnv({ sandboxId: (await owner.connect()).value.sandboxId });
      console.log((await guest.exec("echo hi")).value.stdout.trim());
      await guest.destroy();
      await owner.destroy();
      setTimeout(() => console.log(process.getActiveResourcesInfo()), 1000).unref();`;
    const variables = { ...(await overTls(context, gateway)), E2B_DEBUG: "true", E2B_HTTP_VERSION: "3" };
    const { stdout, stderr } = await client(gateway, body, variables);
    expect({ stdout, stderr }).toEqual({ stdout: "hi\n", stderr: "" });
    expect(new Set(gateway.requests.map(({ headers }) => headers["user-agent"]))).toEqual(new Set([AGENT]));
    expect([gateway.requests[0].path, gateway.requests.at(-1).method]).toEqual(["/v2/sandboxes", "DELETE"]);
  });

  test("the sandbox of a client that is killed ends with its lifetime, and no other does", async (context) => {
    const bystander = await foreignSandbox(context);
    const body = `console.log((await createE2bEnv({ lifetimeMs: 5000 }).connect()).value.sandboxId);`;
    const run = client(labE2b(), body);
    const id = String(await once(run.child.stdout, "data")).trim();
    run.child.kill("SIGKILL");
    await expect(run).rejects.toMatchObject({ signal: "SIGKILL" });
    // If it had been renewed by then, that was for E2B's minimum of 15 s.
    // Without `rejects`, whose failed attempts vitest would charge to a test that runs beside this one.
    const lookUp = () => Sandbox.getInfo(id, sdkOptions()).then(({ state }) => state, String);
    await vi.waitFor(async () => expect(await lookUp()).toContain("not found"), SOON);
    expect(await bystander.isRunning()).toBe(true);
  });

  test("the command for a real account runs the suite, and kills its sandbox", async (context) => {
    const gateway = await gatewayFor(context);
    const script = new URL("../../../test/conformance/run-on-e2b.js", import.meta.url);
    const { stdout } = await node(gateway, [fileURLToPath(script), "exit.result"]);
    expect([stdout, gateway.requests.at(-1).method]).toEqual([expect.stringMatching(/\b[1-9]\d* passed/), "DELETE"]);
  });
});
