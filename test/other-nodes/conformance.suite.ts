import { createConformance } from "@execenv/conformance";
import { registerConformance } from "@execenv/conformance/vitest";
import { createHostEnv } from "@execenv/host";
import { labLanes } from "@execenv/lab";
import { createSshEnv } from "@execenv/ssh";
import { expect, test } from "vitest";
import { isPlain, SKIPS_OF_LAB_USER, skipsOfThisUser } from "../conformance/skips.ts";
import { IS_THOROUGH } from "../extent.ts";

/** The cases that depend on Node's streams and abort signals. The other cases mostly test a shell. */
const STREAM_CASES = /^(exit|stdin|stream|abort)\.|^(write\.sizes|pty\.output|forward\.(conversation|half-close))$/;
/** The cases of file calls, which on the host also depend on Node. */
const FILE_CASES = /^(read|write|staging|temp|info|list|walk|rename|mode|mkdir|remove|names|link|bound|failure)\./;

const only =
  (...patterns: RegExp[]) =>
  (each) =>
    isPlain(each) && (IS_THOROUGH || patterns.some((pattern) => pattern.test(each.id)));

test("the tests run on the release of Node that was asked for", () => {
  expect(process.versions.node.split(".")[0]).toBe(process.env.EXECENV_NODE_MAJOR);
});

registerConformance("host", createConformance({ create: createHostEnv }), {
  filter: only(STREAM_CASES, FILE_CASES),
  skips: skipsOfThisUser(),
});

const overSsh = createConformance({ create: (options) => createSshEnv({ ...labLanes().ssh.options, ...options }) });
registerConformance("ssh", overSsh, { filter: only(STREAM_CASES), skips: SKIPS_OF_LAB_USER });
