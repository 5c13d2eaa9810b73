import { json } from "node:stream/consumers";
import { unwrap } from "@execenv/core";
import { labE2b } from "@execenv/lab";
import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { at, describeOnLab, foreignSandbox, gatewayFor, idOf, sandbox, sdkOptions } from "./fixtures.ts";
import { firstOf } from "./gateway.ts";

const PORT = 8080;

/** An HTTP server on the sandbox's loopback. The sandbox's Perl has no modules. */
const SERVER = String.raw`$| = 1;
socket(S, 2, 1, 0) && bind(S, pack "S n C4 x8", 2, ${PORT}, 127, 0, 0, 1) && listen(S, 5) or die $!;
print "listening";
while (accept C, S) {
  while (<C>) { last if /^\r$/ }
  syswrite C, "HTTP/1.1 200 OK\r\nContent-Length: 7\r\nConnection: close\r\n\r\nprivate";
  close C;
}`;

async function serve(env) {
  const id = unwrap(await env.startBackground(["perl", "-e", SERVER]));
  expect(unwrap(await env.pollBackground(id, { waitMs: 20_000 })).stdout).toBe("listening");
  return idOf(env);
}

/** What E2B's proxy answers to someone who has no API key. */
async function visit(sandboxId, { port = PORT, token = "" } = {}) {
  const route = { "e2b-sandbox-id": sandboxId, "e2b-sandbox-port": String(port) };
  const answer = await fetch(labE2b().sandboxUrl, { headers: { ...route, "e2b-traffic-access-token": token } });
  return answer.ok ? answer.text() : answer.status;
}

describeOnLab("a sandbox's ports", () => {
  test.for([{}, { network: "none" }])("are not public with the options %j", async (options, context) => {
    const sandboxId = await serve(sandbox(context, options).env);
    expect([await visit(sandboxId), await visit(sandboxId, { token: "a-guess" })]).toEqual([403, 403]);
  });

  test("are reached with forwardPort or the traffic access token, which is not in the handle", async (context) => {
    const { env } = sandbox(context);
    const sandboxId = await serve(env);
    const { port } = unwrap(await env.forwardPort(PORT));
    expect(await (await fetch(`http://127.0.0.1:${port}`)).text()).toBe("private");
    const { trafficAccessToken: token } = await Sandbox.connect(sandboxId, sdkOptions());
    expect(await visit(sandboxId, { token })).toBe("private");
    expect(JSON.stringify(unwrap(await env.connect()))).not.toContain(token);
  });

  test("are public with publicPorts, but for envd's, which has a token of its own", async (context) => {
    const sandboxId = await serve(sandbox(context, { publicPorts: true }).env);
    const ports = [PORT, PORT + 1, 49_983];
    expect(await Promise.all(ports.map((port) => visit(sandboxId, { port })))).toEqual(["private", 502, 401]);
  });

  test("stay closed when the sandbox is resumed or attached to", async (context) => {
    const { env } = sandbox(context);
    const sandboxId = await serve(env);
    const next = sandbox(context, { resume: unwrap(await env.suspend()) });
    unwrap(await next.env.connect());
    unwrap(await sandbox(context, { sandboxId }).env.connect());
    expect([await visit(sandboxId), next.warnings]).toEqual([403, []]);
  });

  test("cannot be closed after the creation, so a resume that did not ask for public ones warns", async (context) => {
    const { env } = sandbox(context, { publicPorts: true });
    const asked = sandbox(context, { publicPorts: true, resume: unwrap(await env.suspend()) });
    const unasked = sandbox(context, { resume: unwrap(await asked.env.suspend()) });
    unwrap(await unasked.env.connect());
    expect([asked.warnings, unasked.warnings]).toEqual([[], [expect.stringContaining("has public ports")]]);
  });

  test("are left as they are in an attached sandbox", async (context) => {
    const { sandboxId } = await foreignSandbox(context);
    expect(await visit(await serve(sandbox(context, { sandboxId }).env))).toBe("private");
  });

  test("that an older E2B has not closed fail the connect, and the sandbox is killed", async (context) => {
    const gateway = await gatewayFor(context);
    gateway.intercept = firstOf("sandboxes", 1, async ({ forward, answer }) =>
      answer(201, { ...(await json(await forward())), trafficAccessToken: undefined }),
    );
    const { env, created } = sandbox(context, at(gateway));
    const message = expect.stringContaining("publicPorts");
    expect((await env.connect()).error).toMatchObject({ reason: "refused", retryable: false, message });
    expect([await created(), gateway.requests.filter(({ call }) => call === "Start")]).toEqual([[], []]);
  });
});
