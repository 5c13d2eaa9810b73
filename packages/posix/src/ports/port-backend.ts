import { EnvError } from "@execenv/core";
import { type CommandBackend, type PortBackend, untilAborted } from "@execenv/core/adapter";
import type { Dialect } from "../dialect.ts";
import type { Transport } from "../transport.ts";
import { RELAY_PROGRAMS } from "./relay-programs.ts";
import { RelayedConnection } from "./relayed-connection.ts";

const REMEDY = "Install perl, python3, nc, or bash and dd on the target, to relay the connections.";

/** The transport's own way to the target's loopback, and where it has none or is refused it, a relay. */
export async function createPortBackend(
  transport: Transport,
  commands: CommandBackend,
  dialect: Dialect,
): Promise<PortBackend> {
  const program = RELAY_PROGRAMS.get(dialect.portRelay);
  let dial = transport.dial?.bind(transport);
  const obstacle = program ? undefined : await obstacleTo(dial);
  if (obstacle !== undefined) return { remedy: `${obstacle} ${REMEDY}`.trim() };
  return {
    async dial(port, abortSignal) {
      const dialling = dial?.(port);
      try {
        if (dialling) return await untilAborted(dialling, abortSignal);
      } catch (error) {
        dialling?.then((unwanted) => unwanted.destroy()).catch(() => {});
        if (!(error instanceof EnvError && error.code === "not_supported")) throw error;
        if (!program) throw new EnvError("not_supported", `${error.message} ${REMEDY}`);
        dial = undefined;
      }
      return RelayedConnection.open(commands, program as NonNullable<typeof program>, port, abortSignal);
    },
  };
}

/** No server can listen on port 0, so the attempt only shows whether the target allows it. */
async function obstacleTo(dial: Transport["dial"]): Promise<string | undefined> {
  if (!dial) return "";
  try {
    (await dial(0)).destroy();
  } catch (error) {
    if (error instanceof EnvError && error.code === "not_supported") return error.message;
  }
  return undefined;
}
