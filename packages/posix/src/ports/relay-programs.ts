import { BASH_RELAY, NC_RELAY, PERL_RELAY, PYTHON_RELAY } from "../programs.generated.ts";

/**
 * A program on the target that connects its stdin and stdout to a port. When the server stops sending, the program either
 * exits, or prints "end BYTE_COUNT" on stderr and keeps copying the other direction.
 */
export interface RelayProgram {
  argv(port: number): string[];
  /** Whether the server sees end-of-file when the client closes its sending side. */
  forwardsEof: boolean;
}

const hexadecimal = (port: number): string => port.toString(16).toUpperCase().padStart(4, "0");

/** The key is the tool that the probe found. nc and bash close both directions when the server stops sending. */
export const RELAY_PROGRAMS: ReadonlyMap<string, RelayProgram> = new Map<string, RelayProgram>([
  ["perl", { argv: (port) => ["perl", "-e", PERL_RELAY, `${port}`], forwardsEof: true }],
  ["python3", { argv: (port) => ["python3", "-I", "-S", "-c", PYTHON_RELAY, `${port}`], forwardsEof: true }],
  ["nc", { argv: (port) => ["sh", "-c", NC_RELAY, "execenv", `${port}`, hexadecimal(port)], forwardsEof: true }],
  ["bash", { argv: (port) => ["bash", "-c", BASH_RELAY, "execenv", `${port}`], forwardsEof: false }],
]);
