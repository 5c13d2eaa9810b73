import { registerEnvConformance } from "@earendil-works/pi-durable/testing";
import { createPiEnv } from "@execenv/agent/pi";
import { describe, expect, it } from "vitest";
import { env, freshFolder } from "./lane.ts";

registerEnvConformance(
  { describe, expect, it: it.concurrent },
  "pi's suite",
  async (use) => use(await createPiEnv(env, { cwd: await freshFolder(), watchIntervalMs: 100 })),
  { listFiles: true },
);
