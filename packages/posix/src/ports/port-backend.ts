import { EnvError } from "@execenv/core";
import { type CommandBackend, type PortBackend, untilAborted } from "@execenv/core/adapter";
import type { Dialect } from "../dialect.ts";
import type { Transport } from "../transport.ts";
import { RELAY_PROGRAMS } from "./relay-programs.ts";
import { RelayedConnection } from "./relayed-connection.ts";

const REMEDY = "Install perl, python3, nc or bash on the target, to relay the connections.";

/** The transport's own way to the target's loopback, and where it has none or is refused it, a relay. */
export function createPortBackend(transport: Transport, commands: CommandBackend, dialect: Dialect): PortBackend {
  const program = RELAY_PROGRAMS.get(dialect.portRelay);
  let dial = transport.dial?.bind(transport);
  if (!dial && !program) return { remedy: REMEDY };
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
