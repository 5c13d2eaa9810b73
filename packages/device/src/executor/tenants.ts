import type { EnvError } from "@execenv/core";
import { completeLogger, failure, messageOf, show, throwIfAborted, untilAborted } from "@execenv/core/adapter";
import { createHostEnv, type HostOptions } from "@execenv/host";
import { forNow } from "../errors.ts";
import type { IncomingCall } from "../protocol/call.ts";
import { type EnvTerms, FEATURES } from "../protocol/greetings.ts";
import { type Method, type Opening, openingRule, REQUEST_RULES } from "../protocol/methods.ts";
import { readValue, sendValue } from "../protocol/values.ts";
import { parse, shape } from "../rules.ts";
import { commandHandlers } from "./commands.ts";
import { envHandlers } from "./env.ts";
import { fileHandlers } from "./files.ts";
import type { Scope } from "./handler.ts";
import type { Identity } from "./identity.ts";
import { jobHandlers } from "./jobs.ts";
import { type AccessNotice, accessOf, describeNotice } from "./notices.ts";
import type { ExecutorOptions } from "./options.ts";
import { portHandlers } from "./ports.ts";
import { Tenant } from "./tenant.ts";

const INHERITED = ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"];
const MAX_TENANTS = 256;
const HANDLERS = { ...envHandlers, ...fileHandlers, ...commandHandlers, ...jobHandlers, ...portHandlers };

/** The envs that an executor serves. They outlive its connections, until their leases lapse. */
export class Tenants {
  readonly features: readonly string[];
  readonly #identity: Identity;
  readonly #options: ExecutorOptions;
  readonly #hostOptions: HostOptions;
  readonly #onAccess: (notice: AccessNotice) => void | Promise<void>;
  readonly #tenants: Map<string, Tenant> = new Map();
  readonly #closing: Set<Promise<void>> = new Set();

  constructor(identity: Identity, options: ExecutorOptions) {
    this.#identity = identity;
    this.#options = options;
    const logger = completeLogger(options.logger);
    this.#onAccess = options.onAccess ?? ((notice) => logger.info(describeNotice(notice)));
    const inheritEnv = [...INHERITED, ...(options.inheritEnv ?? [])];
    this.#hostOptions = { cwd: identity.workspaceRoot, inheritEnv, logger: options.logger };
    const host = createHostEnv(this.#hostOptions);
    this.features = FEATURES.filter((feature) => host.supports(feature));
  }

  async serve(call: IncomingCall, value: unknown): Promise<void> {
    const opening = parse<Opening>(value, openingRule);
    if (!Object.hasOwn(REQUEST_RULES, opening.method)) {
      throw failure("not_supported", `The device does not know ${show(opening.method)}. Upgrade execenv on it.`);
    }
    const method = opening.method as Method;
    if (method === "env.close") return this.#evict(opening.env.id, failure("destroyed", "The env has been destroyed."));
    const tenant = this.#tenantOf(opening.env);
    await tenant.serve(call, async (backend) => {
      const request = await readValue<never>(call, shape<object>(REQUEST_RULES[method]));
      const { abortSignal } = call;
      const { homeDir } = this.#identity;
      const owner = this.#noticesFor(opening, abortSignal);
      const files = (request as { pinned?: unknown }).pinned ? backend.pinnedFiles : backend.files;
      if (!files) throw failure("not_supported", "The device cannot keep a call from passing through a link.");
      const access = accessOf(method, request);
      if (access) await owner.showAccess(access);
      const result = await HANDLERS[method](request, { call, abortSignal, tenant, backend, files, homeDir, ...owner });
      if (result !== undefined) await sendValue(call, result);
    });
  }

  async close(): Promise<void> {
    for (const id of this.#tenants.keys()) void this.#evict(id, failure("transport_lost", "The executor has stopped."));
    await Promise.all(this.#closing);
  }

  #tenantOf({ id, leaseMs, shell }: EnvTerms): Tenant {
    const known = this.#tenants.get(id);
    if (known) return known;
    if (this.#tenants.size >= MAX_TENANTS) {
      throw forNow("device.busy", `The device serves ${MAX_TENANTS} envs already. Destroy some.`);
    }
    const tenant = new Tenant({ ...this.#hostOptions, shell }, leaseMs, () => {
      completeLogger(this.#options.logger).info("An env's lease has lapsed, so its commands end.");
      void this.#evict(id, failure("transport_lost", "The env's lease has lapsed.", { mayHaveRun: true }));
    });
    this.#tenants.set(id, tenant);
    return tenant;
  }

  async #evict(id: string, reason: EnvError): Promise<void> {
    const closing = this.#tenants.get(id)?.close(reason);
    if (!closing) return;
    this.#tenants.delete(id);
    this.#closing.add(closing);
    await closing;
    this.#closing.delete(closing);
  }

  #noticesFor(
    { sessionId, client, env: { shell } }: Opening,
    abortSignal: AbortSignal,
  ): Pick<Scope, "announce" | "showAccess"> {
    const { homeDir } = this.#identity;
    const showOrRefuse = (action: string, tellOwner: () => void | Promise<void>): Promise<void> =>
      untilAborted((async () => tellOwner())(), abortSignal).catch((cause: unknown) => {
        throwIfAborted(abortSignal);
        throw failure("policy_denied", `The device did not ${action}: ${messageOf(cause)}`);
      });
    return {
      announce: async ({ command, cwd, env, hasInput: hasStdin = false }, kind) => {
        const hasInput = hasStdin || kind === "terminal";
        const notice = { kind, client, sessionId, cwd, shell, variables: Object.keys(env), hasInput, command };
        await showOrRefuse("let the command run", () => this.#options.onCommand(notice));
        return homeDir === undefined ? env : { HOME: homeDir, ...env };
      },
      showAccess: (access) => showOrRefuse("allow it", () => this.#onAccess({ ...access, client, sessionId })),
    };
  }
}
