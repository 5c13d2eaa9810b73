import { BASH_RELAY, NC_RELAY, PERL_RELAY, PYTHON_RELAY } from "../programs.generated.ts";

/** A program on the target that joins its stdin and stdout to a port. One that prints "end SIZE" on stderr may live on. */
export interface RelayProgram {
  argv(port: number): string[];
  /** Whether the server learns that the client has no more to send. */
  passesEnd: boolean;
}

const hexadecimal = (port: number): string => port.toString(16).toUpperCase().padStart(4, "0");

/** By the tool that the probe has found. nc and bash end the connection when the server has no more to send. */
export const RELAY_PROGRAMS: ReadonlyMap<string, RelayProgram> = new Map<string, RelayProgram>([
  ["perl", { argv: (port) => ["perl", "-e", PERL_RELAY, `${port}`], passesEnd: true }],
  ["python3", { argv: (port) => ["python3", "-I", "-S", "-c", PYTHON_RELAY, `${port}`], passesEnd: true }],
  ["nc", { argv: (port) => ["sh", "-c", NC_RELAY, "execenv", `${port}`, hexadecimal(port)], passesEnd: true }],
  ["bash", { argv: (port) => ["bash", "-c", BASH_RELAY, "execenv", `${port}`], passesEnd: false }],
]);
