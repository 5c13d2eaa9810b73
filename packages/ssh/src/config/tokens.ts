import { createHash } from "node:crypto";
import { show } from "@execenv/core/adapter";
import { badDirective, type Directive } from "./directives.ts";
import type { LocalUser } from "./local-user.ts";

/** The values of `%h` and its kin, by letter. */
export type Tokens = Readonly<Record<string, string | undefined>>;

/** What is known of a host while its configuration is read. */
export interface HostFacts {
  alias: string;
  hostname: string;
  port: number;
  username: string | undefined;
  hostKeyAlias: string | undefined;
  proxyJump: string;
}

/** The tokens whose values can come from a caller, who may have them from anyone. */
const FROM_CALLER = "hnrk";
const SHELL_SAFE = /^[\p{L}\p{N}_.:/][\p{L}\p{N}_.:/@%+=,-]*$/u;

export function tokensOf(host: HostFacts, local: LocalUser): Tokens {
  const connection = `${local.hostname}${host.hostname}${host.port}${host.username}${host.proxyJump}`;
  return {
    C: createHash("sha1").update(connection).digest("hex"),
    d: local.home,
    h: host.hostname,
    i: local.uid?.toString(),
    j: host.proxyJump,
    k: host.hostKeyAlias ?? host.alias,
    L: local.hostname.split(".")[0],
    l: local.hostname,
    n: host.alias,
    p: String(host.port),
    r: host.username,
    u: local.name,
  };
}

/** Replaces tokens and, if `variables` are given, `${NAME}`. What is put in is not expanded again. */
export function expand(text: string, directive: Directive, tokens: Tokens, variables?: NodeJS.ProcessEnv): string {
  return text.replace(/%(.?)|\$\{([^}]*)\}/g, (whole, letter: string | undefined, name: string) => {
    if (letter === "%") return "%";
    if (letter === undefined && !variables) return whole;
    const value = letter === undefined ? variables?.[name] : tokens[letter];
    if (typeof value !== "string") throw badDirective(directive, `${whole} has no value`);
    return value;
  });
}

/** Expands a command. No quoting is right in every place of every shell, so a name that would need it is refused. */
export function expandCommand(command: string, directive: Directive, tokens: Tokens): string {
  for (const [whole, letter = ""] of command.matchAll(/%(.)/g)) {
    const value = tokens[letter];
    if (FROM_CALLER.includes(letter) && value !== undefined && !SHELL_SAFE.test(value)) {
      throw badDirective(
        directive,
        `${whole} would put ${show(value)} into a shell command, where it is not plain text`,
      );
    }
  }
  return expand(command, directive, tokens);
}
