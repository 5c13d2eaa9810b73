import { unwrap } from "@execenv/core";
import { decodeName, encodeName } from "@execenv/core/adapter";
import { needs } from "@execenv/lab";
import fc from "fast-check";
import { test } from "vitest";
import { createLaneEnv, SHARED_LANES } from "../conformance/lanes.ts";
import { RUNS, SEED } from "./paths.ts";

const piece = fc.oneof(
  fc.integer({ min: 1, max: 255 }).map((byte) => Buffer.of(byte)),
  fc
    .constantFrom("'", '"', "\\", "\n", "$(exit)", "`", "$_newline", "!!", "%s", "\\c", "\x01", "\x81", "~", "-", "é")
    .map((text) => Buffer.from(text)),
);
const word = fc.array(piece, { maxLength: 12 }).map((pieces) => decodeName(Buffer.concat(pieces)));
/**
 * A command that prints its arguments, a variable and its folder's name in hex, so that text decoding cannot hide a
 * difference.
 */
const SHOW = 'printf "%s\\0" "$@" "$VALUE" "${PWD##*/}" | od -An -v -tx1';

test.concurrent.for(SHARED_LANES)(
  "any bytes reach a command on %s as its arguments, a variable and its folder",
  { timeout: 20_000 * RUNS },
  async (lane, context) => {
    needs(context, lane);
    await using env = createLaneEnv(lane);
    const top = unwrap(await env.createTempDir());
    const property = fc.asyncProperty(fc.array(word, { maxLength: 4 }), word, word, async (words, VALUE, end) => {
      const name = `d${end.replaceAll("/", "_")}`;
      unwrap(await env.createDir(`${top}/${name}`));
      const { stdout } = unwrap(
        await env.exec(["sh", "-c", SHOW, "sh", ...words], { cwd: `${top}/${name}`, env: { VALUE } }),
      );
      context
        .expect(stdout.replace(/\s/g, ""))
        .toBe(encodeName(`${[...words, VALUE, name].join("\0")}\0`).toString("hex"));
    });
    await fc.assert(property, { seed: SEED, numRuns: RUNS, includeErrorInReport: true });
  },
);
