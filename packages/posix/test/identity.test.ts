import { readFileSync } from "node:fs";
import { test } from "vitest";
import { runOutside } from "./own-transport.ts";
import { privateEnv, USERLANDS } from "./targets.ts";

const FUNCTIONS = ["identity.sh", "signals.sh"]
  .map((name) => readFileSync(new URL(`../shell/processes/${name}`, import.meta.url), "utf8"))
  .join("\n");

// A terminal is hung up from an exit trap, and its leader has often gone by then.
test.concurrent.for(USERLANDS)(
  "on %s, inside an exit trap, a process that has ended counts as neither running nor replaced",
  async (userland, context) => {
    const { target } = await privateEnv(context, { userland });
    const script = `${FUNCTIONS}
      _has_proc=yes
      sleep 60 &
      identify $!
      ended=$_identity
      { kill -KILL $!; wait; } 2>/dev/null
      report() {
        if is_reused "$ended"; then echo replaced; fi
        if is_running "$ended"; then echo running; fi
        _has_proc=
        if is_running "$!"; then echo running without /proc; fi
        echo done
      }
      trap report EXIT
      true`;
    context.expect(runOutside(target, script).trim()).toBe("done");
  },
);
