import { expect, test } from "vitest";
import { resolveCd } from "../src/index.ts";
import { overriding, setUp } from "./fixtures.ts";

test("a guard allows nothing on a target with Windows paths", async () => {
  const { env } = setUp(
    { file: "text" },
    {},
    overriding({ target: { os: "win32", pathStyle: "win32", shell: "cmd" } }),
  );
  expect((await env.readTextFile("file")).error.code).toBe("not_supported");
  expect((await env.writeFile("file", "")).error.code).toBe("not_supported");
  expect(resolveCd(env, "folder")).toBe("unknown");
});
