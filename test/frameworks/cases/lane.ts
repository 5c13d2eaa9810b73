import { type ExecutionEnv, unwrap } from "@execenv/core";
import { afterAll } from "vitest";

const { type, options } = JSON.parse(process.env.LANE ?? "");

async function createEnv(): Promise<ExecutionEnv> {
  if (type === "ssh") return (await import("@execenv/ssh")).createSshEnv(options);
  if (type === "docker") return (await import("@execenv/docker")).createDockerEnv(options);
  return (await import("@execenv/host")).createHostEnv();
}

export const env = await createEnv();
afterAll(() => env.destroy());

/** An empty folder that goes with the env. */
export async function freshFolder(): Promise<string> {
  return unwrap(await env.createTempDir());
}
