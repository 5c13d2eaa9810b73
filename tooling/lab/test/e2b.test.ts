import { labE2b, startE2b, unavailable } from "@execenv/lab";
import { Sandbox } from "e2b";
import { describe, expect, test } from "vitest";
import { api, byPid, optionsOf, output, sandboxFor, start } from "./e2b-clients.ts";

const secondsLeft = async (sandbox) => ((await sandbox.getInfo()).endAt - Date.now()) / 1000;

describe.skipIf(unavailable("e2b")).concurrent("the API", () => {
  test("a wrong key, an unknown template and a lifetime outside the plan are refused", async () => {
    const create = async (body, server = labE2b()) => (await api(server, "POST", "/v2/sandboxes", body)).json();
    expect(await create({ templateID: "base" }, { ...labE2b(), apiKey: "e2b_00" })).toMatchObject({ code: 401 });
    expect(await create({ templateID: "nope" })).toEqual({ code: 404, message: "template 'nope' not found" });
    for (const timeout of [0, 1.5, 3601])
      expect(await create({ templateID: "base", timeout })).toMatchObject({ code: 400 });
  });

  test("timeout can shorten a life, connect and refreshes cannot, and the plan caps it silently", async (context) => {
    const sandbox = await sandboxFor(context, labE2b(), { timeoutMs: 1_000_000 });
    await sandbox.connect({ timeoutMs: 1000 });
    expect((await api(labE2b(), "POST", `/sandboxes/${sandbox.sandboxId}/refreshes`, { duration: 1 })).status).toBe(
      204,
    );
    expect(await secondsLeft(sandbox)).toBeGreaterThan(900);
    await sandbox.setTimeout(100_000);
    expect(await secondsLeft(sandbox)).toBeLessThanOrEqual(100);
    await sandbox.setTimeout(9_000_000);
    const { startedAt, endAt } = await sandbox.getInfo();
    expect(endAt - startedAt).toBe(3_600_000);
    await expect(sandbox.connect({ timeoutMs: 9_000_000 })).rejects.toThrow("greater than 1 hours");
  });

  test("expiry cuts a stream, and then the proxy answers 502 and the API 404", async (context) => {
    const sandbox = await sandboxFor(context, labE2b());
    const command = await start(sandbox, "sleep 60");
    await sandbox.setTimeout(1);
    await expect(command.next()).rejects.toThrow("terminated");
    await expect(sandbox.files.read("a")).rejects.toThrow("The sandbox was not found");
    await expect(sandbox.getInfo()).rejects.toThrow("not found");
    expect(await sandbox.kill()).toBe(false);
  });

  test("a pause cuts streams and looks like a kill, but keeps the processes", async (context) => {
    const sandbox = await sandboxFor(context, labE2b());
    const command = await sandbox.commands.run("cat", { background: true, stdin: true });
    await sandbox.pause();
    await expect(command.wait()).rejects.toThrow("was killed");
    await expect(sandbox.setTimeout(60_000)).rejects.toThrow("not found");
    expect([await sandbox.pause(), (await sandbox.getInfo()).state]).toEqual([false, "paused"]);
    await sandbox.connect();
    const again = await sandbox.commands.connect(command.pid);
    await sandbox.commands.sendStdin(command.pid, "awake");
    await sandbox.commands.closeStdin(command.pid);
    expect((await again.wait()).stdout).toBe("awake");
  });

  test("sandboxes are listed by metadata, page by page, and keep their files and processes apart", async (context) => {
    const metadata = { "a&b": `=% +${Math.random()}` };
    const first = await sandboxFor(context, labE2b(), { metadata, allowInternetAccess: false });
    const second = await sandboxFor(context, labE2b(), { metadata });
    const pages = Sandbox.list({ ...optionsOf(labE2b()), query: { metadata }, limit: 1 });
    const listed = [...(await pages.nextItems()), ...(await pages.nextItems())];
    expect([...listed.map((it) => it.sandboxId), pages.hasNext]).toEqual([second.sandboxId, first.sandboxId, false]);
    expect((await first.getInfo()).allowInternetAccess).toBe(false);

    await output(first, "touch /tmp/mine /usr/bin/mine; sleep 60 &>/dev/null &", { user: "root" });
    const seen = await output(second, "ls /tmp /usr/bin; ps -eo comm; cat /proc/net/dev");
    expect(seen).not.toMatch(/^(mine|node)$|eth0/m);
    expect(await output(second, "pgrep -x sleep; true")).toBe("");
    await output(first, "kill -9 -1; true");
    expect(await output(first, "echo alive")).toBe("alive\n");
  });

  test("the locked-down template is read-only, noexec and small", async (context) => {
    const sandbox = await sandboxFor(context, labE2b(), { template: "locked-down" });
    const script = "exec 2>&1; touch /var/tmp/a; cp /bin/true ~; cp /bin/true /tmp; ~/true; /tmp/true; true";
    expect(await output(sandbox, script)).toMatch(/Read-only.*\n.*Permission denied\n.*Permission denied\n$/);
    await expect(sandbox.files.write("/small/a", "x".repeat(2 << 20))).rejects.toThrow("not enough disk space");
  });

  test("an old envd wants a user's name, and cannot close stdin", async (context) => {
    const sandbox = await sandboxFor(context, labE2b(), { template: "old-envd" });
    expect(await output(sandbox, "whoami")).toBe("user\n");
    await expect(start(sandbox, "true")).rejects.toThrow("no user specified");
    await expect(sandbox.commands.rpc.closeStdin(byPid(1))).rejects.toThrow("404");
  });
});

test.skipIf(unavailable("target"))(
  "a private server keeps to its plan, lists its requests and spoils them",
  async () => {
    await using server = await startE2b({ createsPerSecond: 2, maxSandboxes: 1 });
    const create = () => api(server, "POST", "/v2/sandboxes", { templateID: "base" });
    const count = async () => (await (await api(server, "GET", "/v2/sandboxes")).json()).length;
    await server.failNext({ method: "POST", path: /sandboxes$/, status: 503 });
    await server.failNext({ method: "POST", path: "/v2/sandboxes", loseAnswer: true });
    expect([(await create()).status, await count()]).toEqual([503, 0]);
    await expect(create()).rejects.toThrow("fetch failed");
    expect(await count()).toBe(1);
    expect((await server.requests())[0]).toMatchObject({ path: "/v2/sandboxes", body: { templateID: "base" } });

    const refusal = async () => {
      const { status, headers } = await create();
      return [status, headers.get("retry-after")];
    };
    const refusals = await Promise.all(Array.from({ length: 8 }, refusal));
    expect(new Set(refusals.map(String))).toEqual(new Set(["429,", "429,1"]));

    const [{ sandboxID }] = await (await api(server, "GET", "/v2/sandboxes")).json();
    await server.failNext({ method: "DELETE", path: /./, delayMs: 300 });
    const askedAt = performance.now();
    await api(server, "DELETE", `/sandboxes/${sandboxID}`);
    expect([performance.now() - askedAt > 290, await count()]).toEqual([true, 0]);
  },
);
