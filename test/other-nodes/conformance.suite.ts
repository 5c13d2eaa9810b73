import { createConformance } from "@execenv/conformance";
import { registerConformance } from "@execenv/conformance/vitest";
import { createHostEnv } from "@execenv/host";
import { labLanes } from "@execenv/lab";
import { createSshEnv } from "@execenv/ssh";
import { expect, test } from "vitest";
import { isPlain, SKIPS_OF_LAB_USER, skipsOfThisUser } from "../conformance/skips.ts";
import { IS_THOROUGH } from "../extent.ts";

/** What rests on the streams and aborts of Node, where the rest is the work of a shell. */
const CARRIED = /^(exit|stdin|stream|abort)\.|^(write\.sizes|pty\.output|forward\.(conversation|half-close))$/;
/** On the host, file calls are Node's too. */
const FILES = /^(read|write|staging|temp|info|list|walk|rename|mode|mkdir|remove|names|link|bound|failure)\./;

const only =
  (...patterns: RegExp[]) =>
  (each) =>
    isPlain(each) && (IS_THOROUGH || patterns.some((pattern) => pattern.test(each.id)));

test("the tests run on the release of Node that was asked for", () => {
  expect(process.versions.node.split(".")[0]).toBe(process.env.EXECENV_NODE_MAJOR);
});

registerConformance("host", createConformance({ create: createHostEnv }), {
  filter: only(CARRIED, FILES),
  skips: skipsOfThisUser(),
});

const overSsh = createConformance({ create: (options) => createSshEnv({ ...labLanes().ssh.options, ...options }) });
registerConformance("ssh", overSsh, { filter: only(CARRIED), skips: SKIPS_OF_LAB_USER });
