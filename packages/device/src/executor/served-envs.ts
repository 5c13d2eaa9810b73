import type { EnvError } from "@execenv/core";
import { completeLogger, failure, messageOf, show, throwIfAborted, untilAborted } from "@execenv/core/adapter";
import { createHostEnv, type HostOptions } from "@execenv/host";
import { retryableFailure } from "../errors.ts";
import type { IncomingCall } from "../protocol/call.ts";
import { type EnvSettings, FEATURES } from "../protocol/greetings.ts";
import { type CallHeader, callHeaderRule, type Method, REQUEST_RULES } from "../protocol/methods.ts";
import { readValue, sendValue } from "../protocol/values.ts";
import { parse } from "../rules.ts";
import { commandHandlers } from "./commands.ts";
import { envHandlers } from "./env.ts";
import { fileHandlers } from "./files.ts";
import type { HandlerContext } from "./handler.ts";
import type { Identity } from "./identity.ts";
import { jobHandlers } from "./jobs.ts";
import { type AccessNotice, accessOf, describeNotice } from "./notices.ts";
import type { ExecutorOptions } from "./options.ts";
import { portHandlers } from "./ports.ts";
import { ServedEnv } from "./served-env.ts";

const INHERITED_VARIABLES = ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"];
const MAX_ENVS = 256;
const HANDLERS = { ...envHandlers, ...fileHandlers, ...commandHandlers, ...jobHandlers, ...portHandlers };

/** The envs that an executor serves. Each survives a lost connection until its lease expires. */
export class ServedEnvs {
  readonly features: readonly string[];
  readonly #identity: Identity;
  readonly #options: ExecutorOptions;
  readonly #hostOptions: HostOptions;
  readonly #onAccess: (notice: AccessNotice) => void | Promise<void>;
  readonly #envs: Map<string, ServedEnv> = new Map();
  readonly #closing: Set<Promise<void>> = new Set();

  constructor(identity: Identity, options: ExecutorOptions) {
    this.#identity = identity;
    this.#options = options;
    const logger = completeLogger(options.logger);
    this.#onAccess = options.onAccess ?? ((notice) => logger.info(describeNotice(notice)));
    const inheritEnv = [...INHERITED_VARIABLES, ...(options.inheritEnv ?? [])];
    this.#hostOptions = { cwd: identity.workspaceRoot, inheritEnv, logger: options.logger };
    const host = createHostEnv(this.#hostOptions);
    this.features = FEATURES.filter((feature) => host.supports(feature));
  }

  async serve(call: IncomingCall, value: unknown): Promise<void> {
    const header = parse(value, callHeaderRule);
    if (!Object.hasOwn(REQUEST_RULES, header.method)) {
      throw failure("not_supported", `The device does not know ${show(header.method)}. Upgrade execenv on it.`);
    }
    const method = header.method as Method;
    if (method === "env.close")
      return this.#closeEnv(header.env.id, failure("destroyed", "The env has been destroyed."));
    const servedEnv = this.#getOrCreate(header.env);
    await servedEnv.serve(call, async (backend) => {
      const request = (await readValue<unknown>(call, REQUEST_RULES[method])) as never;
      const { abortSignal } = call;
      const { homeDir } = this.#identity;
      const notifiers = this.#notifiersFor(header, abortSignal);
      const files = (request as { pinned?: unknown }).pinned ? backend.pinnedFiles : backend.files;
      if (!files) throw failure("not_supported", "The device cannot keep a call from passing through a link.");
      const access = accessOf(method, request);
      if (access) await notifiers.notifyAccess(access);
      const context = { call, abortSignal, servedEnv, backend, files, homeDir, ...notifiers };
      const result = await HANDLERS[method](request, context);
      if (result !== undefined) await sendValue(call, result);
    });
  }

  async close(): Promise<void> {
    for (const id of this.#envs.keys()) void this.#closeEnv(id, failure("transport_lost", "The executor has stopped."));
    await Promise.all(this.#closing);
  }

  #getOrCreate({ id, leaseMs, shell }: EnvSettings): ServedEnv {
    const known = this.#envs.get(id);
    if (known) return known;
    if (this.#envs.size >= MAX_ENVS) {
      throw retryableFailure("device.busy", `The device serves ${MAX_ENVS} envs already. Destroy some.`);
    }
    const servedEnv = new ServedEnv({ ...this.#hostOptions, shell }, leaseMs, () => {
      completeLogger(this.#options.logger).info("An env's lease has expired, so its commands end.");
      void this.#closeEnv(id, failure("transport_lost", "The env's lease has lapsed.", { mayHaveRun: true }));
    });
    this.#envs.set(id, servedEnv);
    return servedEnv;
  }

  async #closeEnv(id: string, reason: EnvError): Promise<void> {
    const closing = this.#envs.get(id)?.close(reason);
    if (!closing) return;
    this.#envs.delete(id);
    this.#closing.add(closing);
    await closing;
    this.#closing.delete(closing);
  }

  #notifiersFor(
    { sessionId, client, env: { shell } }: CallHeader,
    abortSignal: AbortSignal,
  ): Pick<HandlerContext, "notifyCommand" | "notifyAccess"> {
    const { homeDir } = this.#identity;
    const notifyOrDeny = (action: string, notify: () => void | Promise<void>): Promise<void> =>
      untilAborted((async () => notify())(), abortSignal).catch((cause: unknown) => {
        throwIfAborted(abortSignal);
        throw failure("policy_denied", `The device did not ${action}: ${messageOf(cause)}`);
      });
    return {
      notifyCommand: async (request, kind) => {
        const { command, cwd, env } = request;
        const hasInput = ("hasInput" in request && request.hasInput) || kind === "terminal";
        const notice = { kind, client, sessionId, cwd, shell, variables: Object.keys(env), hasInput, command };
        await notifyOrDeny("let the command run", () => this.#options.onCommand(notice));
        return homeDir === undefined ? env : { HOME: homeDir, ...env };
      },
      notifyAccess: (access) => notifyOrDeny("allow it", () => this.#onAccess({ ...access, client, sessionId })),
    };
  }
}
