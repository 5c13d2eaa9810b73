import type { Readable } from "node:stream";
import { failure, messageOf, onAbort, printable, settledWithin, show } from "@execenv/core/adapter";
import { parseJson, permanentFailure } from "@execenv/core/internal";
import type { ProvisionContext } from "@execenv/posix";
import { pullFailure } from "@execenv/posix/sandbox";
import { describeClient, textAt, valueAt } from "../daemon/client-files.ts";
import type { Daemon } from "../daemon/daemon.ts";
import { HttpError } from "../errors.ts";
import type { DockerOptions, PullProgress } from "../options.ts";
import { type Credentials, findCredentials, withoutSecrets } from "./credentials.ts";
import { parseReference } from "./reference.ts";

const DEFAULT_IDLE_TIMEOUT_MS = 120_000;
const MAX_LINE_LENGTH = 1024 * 1024;

export function imageNotFound(image: string, advice: string): Error {
  return permanentFailure("image_not_found", `Image ${show(image)} not found on the daemon. ${advice}`);
}

/** Resolves when the pull is complete. On failure it closes the connection, which makes the daemon stop the pull. */
export async function pullImage(
  daemon: Daemon,
  image: string,
  options: DockerOptions,
  { abortSignal, logger }: ProvisionContext,
): Promise<void> {
  const reference = parseReference(image);
  if (!reference || reference.isId) throw imageNotFound(image, "An id cannot be pulled: give a name.");
  let advice = `Pass auth, or run: docker login ${reference.registry}`;
  // If the credential store is broken, pull without credentials, since a public image needs none.
  const credentials = await findCredentials(reference.registry, options.auth, describeClient(), abortSignal).catch(
    (thrown: unknown) => {
      abortSignal.throwIfAborted();
      advice = `${messageOf(thrown)} ${advice}`;
      logger.warn(`Pulling ${show(image)} without a login. ${messageOf(thrown)}`);
      return undefined;
    },
  );
  if (credentials) advice = `Check the login for ${reference.registry}.`;

  const pulling = new AbortController();
  const cancel = onAbort(abortSignal, () => pulling.abort());
  // Without a tag, the daemon would pull every tag.
  const query = {
    fromImage: image,
    tag: reference.isPinned ? undefined : "latest",
    platform: options.createOptions?.platform,
  };
  const steps = pullSteps(daemon, query, credentials, pulling.signal);
  const { onPullProgress, pullIdleTimeoutMs = DEFAULT_IDLE_TIMEOUT_MS } = options;
  const warn = (thrown: unknown): void => logger.warn(`onPullProgress failed: ${printable(messageOf(thrown))}`);
  try {
    for (;;) {
      const next = steps.next();
      if (!(await settledWithin(next, pullIdleTimeoutMs))) throw stalled(image, pullIdleTimeoutMs);
      const { done, value } = await next;
      if (done) return;
      (async () => onPullProgress?.({ image, ...value }))().catch(warn);
    }
  } catch (thrown) {
    pulling.abort();
    throw thrown instanceof HttpError
      ? pullFailure(image, withoutSecrets(thrown.message, credentials), advice)
      : thrown;
  } finally {
    cancel();
  }
}

/** Yields the pull's progress events, without repeats: some daemons repeat a stuck layer's last event. */
async function* pullSteps(
  daemon: Daemon,
  query: object,
  credentials: Credentials | undefined,
  abortSignal: AbortSignal,
): AsyncGenerator<Omit<PullProgress, "image">, void> {
  const response = (await daemon.api(abortSignal).createImage(credentials ?? {}, query)) as Readable;
  const latest = new Map<string | undefined, string>();
  for await (const line of linesOf(response, (cause) => daemon.connectionError(cause, abortSignal))) {
    const event = parseJson(line);
    const error = textAt(event, "errorDetail", "message") ?? textAt(event, "error");
    if (error !== undefined) throw new HttpError(200, error);
    const [status, id] = [textAt(event, "status"), textAt(event, "id")];
    if (status === undefined || latest.get(id) === line) continue;
    latest.set(id, line);
    const detail = valueAt(event, "progressDetail") as { current?: number; total?: number; units?: string } | undefined;
    const bytes = detail?.units ? undefined : detail;
    // In the "Pulling from" event, `id` is the tag and not a layer.
    const layer = status.startsWith("Pulling from") ? undefined : id;
    yield { status: printable(status), layer, currentBytes: bytes?.current, totalBytes: bytes?.total };
  }
}

async function* linesOf(stream: Readable, toConnectionError: (cause: unknown) => Error): AsyncGenerator<string, void> {
  let rest = "";
  try {
    for await (const chunk of stream.setEncoding("utf8")) {
      const lines = (rest + (chunk as string)).split("\n");
      rest = lines.pop() ?? "";
      yield* lines;
      if (rest.length > MAX_LINE_LENGTH) throw new Error("its response is too long");
    }
  } catch (cause) {
    throw toConnectionError(cause);
  }
  yield rest;
}

function stalled(image: string, limitMs: number): Error {
  const message = `The pull of ${show(image)} made no progress for ${limitMs} ms. Check the registry, or raise pullIdleTimeoutMs.`;
  return failure("connect_failed", message, { reason: "timeout" });
}
