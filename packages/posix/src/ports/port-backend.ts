import { EnvError } from "@execenv/core";
import { type CommandBackend, type PortBackend, untilAborted } from "@execenv/core/adapter";
import type { Dialect } from "../dialect.ts";
import type { Transport } from "../transport.ts";
import { RELAY_PROGRAMS } from "./relay-programs.ts";
import { RelayedConnection } from "./relayed-connection.ts";

const REMEDY = "Install perl, python3, nc, or bash and dd on the target, to relay the connections.";

/** Connects to the target's ports with the transport's `dial`. If that is missing or forbidden, it runs a relay program. */
export async function createPortBackend(
  transport: Transport,
  commands: CommandBackend,
  dialect: Dialect,
): Promise<PortBackend> {
  const program = RELAY_PROGRAMS.get(dialect.portRelay);
  let dial = transport.dial?.bind(transport);
  const dialProblem = program ? undefined : await whyDialFails(dial);
  if (dialProblem !== undefined) return { remedy: `${dialProblem} ${REMEDY}`.trim() };
  return {
    async dial(port, abortSignal) {
      const dialling = dial?.(port);
      try {
        if (dialling) return await untilAborted(dialling, abortSignal);
      } catch (error) {
        dialling?.then((lateSocket) => lateSocket.destroy()).catch(() => {});
        if (!(error instanceof EnvError && error.code === "not_supported")) throw error;
        if (!program) throw new EnvError("not_supported", `${error.message} ${REMEDY}`);
        dial = undefined;
      }
      return RelayedConnection.open(commands, program as NonNullable<typeof program>, port, abortSignal);
    },
  };
}

/** Why the transport cannot dial ("" if it has no `dial`), or `undefined` if it can. No server listens on port 0. */
async function whyDialFails(dial: Transport["dial"]): Promise<string | undefined> {
  if (!dial) return "";
  try {
    (await dial(0)).destroy();
  } catch (error) {
    if (error instanceof EnvError && error.code === "not_supported") return error.message;
  }
  return undefined;
}
