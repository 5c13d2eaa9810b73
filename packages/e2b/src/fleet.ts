import { checkOptions, type Fleet, type SandboxInfo, Slots } from "@execenv/core/adapter";
import { judgeOwner, OUR_LABELS, SANDBOX_LABEL } from "@execenv/posix/sandbox";
import { findAccess } from "./access.ts";
import { Api, type Limit, type ListedSandbox } from "./cloud/api.ts";
import { withEnvd } from "./envd/with-envd.ts";
import { requestFailure } from "./errors.ts";
import { type E2bOptions, e2bOptionRules } from "./options.ts";
import { CREATOR_TAG } from "./transport.ts";

const REQUEST_LIMIT_MS = 30_000;
const LOOKS_AT_ONCE = 8;

/**
 * The sandboxes of execenv in the E2B team that these options lead to.
 *
 * @internal
 */
export async function openFleet(options: E2bOptions): Promise<Fleet> {
  checkOptions("openFleet", options, e2bOptionRules);
  const api = new Api(findAccess(options));
  const ask = <T>(action: string, abortSignal: AbortSignal | undefined, work: (limit: Limit) => Promise<T>) =>
    work({ ...(abortSignal && { abortSignal }), timeoutMs: REQUEST_LIMIT_MS }).catch((error: unknown) => {
      throw requestFailure(action, api.url, error);
    });
  return {
    list: (abortSignal) =>
      ask("list sandboxes", abortSignal, async (limit) => {
        const slots = new Slots(LOOKS_AT_ONCE);
        const ours = (await api.listWith(OUR_LABELS, limit)).filter(({ metadata }) => metadata?.[SANDBOX_LABEL]);
        return Promise.all(ours.map((sandbox) => slots.run(() => describe(api, sandbox, limit))));
      }),
    removeAbandoned: ({ id }, abortSignal) =>
      ask(`kill sandbox ${id}`, abortSignal, async (limit) => {
        const sandbox = await api.find(id, limit);
        if (!sandbox || (await describe(api, sandbox, limit)).state !== "abandoned") return false;
        await api.kill(id, limit);
        return true;
      }),
    close() {},
  };
}

async function describe(api: Api, sandbox: ListedSandbox, limit: Limit): Promise<SandboxInfo> {
  const { sandboxID: id, metadata: labels = {}, startedAt, state } = sandbox;
  const facts = { id, name: labels[SANDBOX_LABEL] ?? id, createdAt: new Date(startedAt).toISOString(), labels };
  if (state === "paused") return { ...facts, state: "suspended" };
  return { ...facts, ...(await judgeOwner({ labels, isStillCreators: () => isStillCreators(api, id, limit) })) };
}

/** The creator's shells outlive its death, but not a suspend. Whoever else has connected has shells of their own. */
async function isStillCreators(api: Api, id: string, limit: Limit): Promise<boolean> {
  const sandbox = await api.find(id, limit);
  if (sandbox?.state !== "running") return false;
  try {
    const processes = await withEnvd(api, sandbox, (envd) => envd.list(AbortSignal.timeout(REQUEST_LIMIT_MS)));
    const tags = processes.map(({ tag = "" }) => tag).filter((tag) => tag.startsWith("execenv-"));
    return tags.length > 0 && tags.every((tag) => tag.startsWith(CREATOR_TAG));
  } catch {
    return false;
  }
}
