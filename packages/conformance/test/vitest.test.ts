import { createHostEnv } from "@execenv/host";
import { describe, expect, test } from "vitest";
import { createConformance } from "../src/index.ts";
import { registerConformance } from "../src/vitest.ts";

const working = createConformance({ create: createHostEnv });
const broken = createConformance({ create: () => createHostEnv({ init: "false" }) });

registerConformance("a listed skip and a pass", working, {
  filter: ["exit.result", "transport.cut-idle"],
  skips: ["transport.cut-idle"],
});

describe("what has to fail", { fails: true }, () => {
  registerConformance("a failing case", broken, { filter: "exit.result" });
  registerConformance("a skip that is not listed", working, { filter: "transport.cut-idle", skips: [] });
  registerConformance("a listed skip that passes", working, { filter: "exit.result", skips: ["exit.result"] });
});

test("a listed skip that is no case is refused", () => {
  expect(() => registerConformance("typo", working, { skips: ["feature.ptty"] })).toThrow(/is no case: "feature.ptty"/);
});
