import { createHash } from "node:crypto";
import { show } from "@execenv/core/adapter";
import { badDirective, type Directive } from "./directives.ts";
import type { LocalUser } from "./local-user.ts";

/** The values of the SSH configuration's `%` tokens, keyed by letter: `h` for `%h`. */
export type Tokens = Readonly<Record<string, string | undefined>>;

/** A host's name, port and user, which can change while the configuration is being read. */
export interface HostInfo {
  alias: string;
  hostname: string;
  port: number;
  username: string | undefined;
  hostKeyAlias: string | undefined;
  proxyJump: string;
}

/** The tokens whose values can come from the options, and so from untrusted input. */
const UNTRUSTED_TOKENS = "hnrk";
const SHELL_SAFE = /^[\p{L}\p{N}_.:/][\p{L}\p{N}_.:/@%+=,-]*$/u;

export function tokensOf(host: HostInfo, local: LocalUser): Tokens {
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

/** Replaces `%` tokens and, if `variables` are given, `${NAME}`. The inserted values are not expanded again. */
export function expand(text: string, directive: Directive, tokens: Tokens, variables?: NodeJS.ProcessEnv): string {
  return text.replace(/%(.?)|\$\{([^}]*)\}/g, (whole, letter: string | undefined, name: string) => {
    if (letter === "%") return "%";
    if (letter === undefined && !variables) return whole;
    const value = letter === undefined ? variables?.[name] : tokens[letter];
    if (typeof value !== "string") throw badDirective(directive, `${whole} has no value`);
    return value;
  });
}

/**
 * Expands the tokens in a shell command, and throws if an untrusted value has shell metacharacters. Quoting the value
 * instead would not be safe, since the right quoting depends on the shell and on the surrounding text.
 */
export function expandCommand(command: string, directive: Directive, tokens: Tokens): string {
  for (const [whole, letter = ""] of command.matchAll(/%(.)/g)) {
    const value = tokens[letter];
    if (UNTRUSTED_TOKENS.includes(letter) && value !== undefined && !SHELL_SAFE.test(value)) {
      const problem = `${whole} would put ${show(value)} into a shell command, where it is not plain text`;
      throw badDirective(directive, problem);
    }
  }
  return expand(command, directive, tokens);
}
