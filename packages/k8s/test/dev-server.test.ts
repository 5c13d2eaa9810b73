import { unwrap } from "@execenv/core";
import { labCluster, startProxy } from "@execenv/lab";
import { expect, test } from "vitest";
import { isolate, SOON, sandbox, stdoutOf } from "./fixtures.ts";

isolate();

test("a server in the background is reached through a port, and its log and its kill outlast a cut", async (context) => {
  await using proxy = await startProxy({ port: labCluster().port });
  const { env } = sandbox(context, { kubeconfig: labCluster().kubeconfigVia(proxy.port) });
  for (const name of ["first", "second"]) unwrap(await env.writeFile(`site/${name}.txt`, `the ${name} page`));
  const id = unwrap(await env.startBackground("exec httpd -f -vv -p 127.0.0.1:8080 -h site"));
  await expect.poll(() => stdoutOf(env, "cat /proc/net/tcp"), SOON).toContain("0100007F:1F90");
  const { host, port } = unwrap(await env.forwardPort(8080));
  const page = async (name) => (await fetch(`http://${host}:${port}/${name}.txt`)).text();
  let log = "";
  const readLog = async () => (log += unwrap(await env.pollBackground(id, { waitMs: 1000 })).stderr);

  expect(await page("first")).toBe("the first page");
  await expect.poll(readLog, SOON).toContain("url:/first.txt");
  expect(await page("second")).toBe("the second page");

  const witness = env.execStream("echo up; sleep 600");
  const events = witness[Symbol.asyncIterator]();
  await events.next();
  proxy.cut();
  expect((await events.next()).value).toMatchObject({ type: "error", error: { code: "transport_lost" } });

  await expect.poll(readLog, SOON).toMatch(/second.txt\n.*response:200\n$/);
  expect(log.match(/(?<=url:).*/g)).toEqual(["/first.txt", "/second.txt"]);
  unwrap(await env.killBackground(id));
  expect(unwrap(await env.pollBackground(id))).toMatchObject({ running: false, exitCode: 143 });
  await expect(page("first")).rejects.toThrow("fetch failed");
});
