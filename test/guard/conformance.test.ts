import { createConformance } from "@execenv/conformance";
import { guardEnv } from "@execenv/guard";
import { createHostEnv } from "@execenv/host";
import { expect, test } from "vitest";

const FILE_CASES =
  /^(read|write|staging|info|list|walk|rename|mode|mkdir|remove|temp|failure|names|paths|link|canonical|chain|bound|pinned|home|invalid|errors|feature)\./;
/** Cases that fail under a guard: it denies a path that it cannot examine, where a plain env reports the cause. */
const UNEXAMINABLE = ["failure.too-long"];

test("a call that a guard permits means what it means without one", { timeout: 180_000 }, async () => {
  // The deny rule matches nothing, but makes the guard inspect whole trees for renames, removals and listings.
  const policy = { roots: ["/"], deny: ["**/.never-used"], commands: "allow", checkThenAct: true };
  const suite = createConformance({ create: (options) => guardEnv(createHostEnv(options), policy) });
  const { results } = await suite.run({
    filter: ({ id, slow }) => !slow && FILE_CASES.test(id) && !UNEXAMINABLE.includes(id),
  });
  expect(results.filter(({ status }) => status === "failed").map(({ id, message }) => `${id}: ${message}`)).toEqual([]);
  expect(results.filter(({ status }) => status === "passed").length).toBeGreaterThan(80);
});
