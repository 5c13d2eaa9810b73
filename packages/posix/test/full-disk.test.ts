import { unwrap } from "@execenv/core";
import { describe, expect, test } from "vitest";
import { awaitFile, finish, start } from "./jobs.ts";
import { privateEnv, USERLANDS } from "./targets.ts";

const KIB = 1024;

describe.each(USERLANDS)("on %s", (userland) => {
  test("a write in place that a full disk refuses leaves the old content whole", async (context) => {
    const { env } = await privateEnv(context, { userland, tmpfs: { "/workspace": "size=1m" } });
    unwrap(await env.exec("printf old >file && ln file link"));
    for (const files of [env, env.withoutSymlinks()]) {
      // There is room for the staging file, but not for a second copy.
      expect((await files.writeFile("file", "x".repeat(600 * KIB))).error?.code).toBe("no_space");
      expect(unwrap(await env.exec("ls -A; head -c 9 link")).stdout).toBe("file\nlink\nold");
    }
    for (const content of ["0123456789", "short", "", "old"]) {
      unwrap(await env.writeFile("file", content));
      expect(unwrap(await env.readTextFile("link"))).toBe(content);
    }
  });

  test("a background command's output from before and after a full disk is never joined", async (context) => {
    const { env } = await privateEnv(context, { userland, tmpfs: { "/tmp": "size=1m" } });
    const lost = "b".repeat(8 * KIB);
    const id = await start(
      env,
      `${awaitFile("full")}; printf ${lost}; : >printed; ${awaitFile("freed")}; echo after; ${awaitFile("end")}`,
    );
    unwrap(
      await env.exec(`cat /dev/zero >/tmp/fill; : >full; ${awaitFile("printed")}; sleep 0.2; rm /tmp/fill; : >freed`),
    );
    const first = unwrap(await env.pollBackground(id, { waitMs: 400 }));
    unwrap(await env.writeFile("end", ""));
    const rest = await finish(env, id);
    const dropped = first.dropped.stdout?.bytes ?? 0;
    // The output that a poll returns must match what the command printed at that offset.
    expect(`${lost}after\n`.slice(dropped, dropped + first.stdout.length)).toBe(first.stdout);
    expect(dropped + first.stdout.length + rest.dropped + rest.stdout.length).toBe(lost.length + 6);
  });
});
