import { needs, startTarget } from "@execenv/lab";
import { createCommandEnv } from "@execenv/posix";

export const USERLANDS = ["dash-gnu", "busybox", "mksh-toybox", "bash-no-setsid"];

/** An env on a private target, with a user and processes of its own. Both end with the test. */
export async function privateEnv(context, targetOptions, envOptions = {}) {
  needs(context, "target");
  const target = await startTarget(targetOptions);
  const env = createCommandEnv({ argv: target.argv, cwd: target.cwd, ...envOptions });
  context.onTestFinished(async () => {
    await env.destroy();
    await target.stop();
  });
  return { env, target };
}
