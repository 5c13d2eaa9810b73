import { once } from "node:events";
import { BlockList, isIP } from "node:net";
import { networkInterfaces } from "node:os";
import { messageOf, show, throwIfAborted } from "@execenv/core/adapter";
import { badDirective, type Directive } from "./directives.ts";
import type { LocalUser } from "./local-user.ts";
import { matchesHost, matchesList } from "./patterns.ts";
import { startShellCommand, stopShellCommand } from "./shell-command.ts";
import { expandCommand, type HostInfo, tokensOf } from "./tokens.ts";

/** One condition of a `Match` line. */
interface Criterion {
  name: string;
  negated: boolean;
  argument: string;
}

interface MatchContext {
  host: HostInfo;
  local: LocalUser;
  tag: string;
  finalPass: boolean;
  abortSignal: AbortSignal;
}

export function parseCriteria(directive: Directive): Criterion[] {
  const criteria: Criterion[] = [];
  const words = [...directive.words];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    const [, negation, spelling = "", attached] = /^(!?)([^=]*)(?:=(.*))?$/s.exec(word) ?? [];
    const name = spelling.toLowerCase();
    const argument = ["all", "canonical", "final"].includes(name) ? "" : (attached ?? words.shift());
    if (argument === undefined) throw badDirective(directive, `Match ${show(name)} needs an argument`);
    criteria.push({ name, negated: negation === "!", argument });
  }
  return criteria;
}

/** Stops at the first criterion that fails, so that the command of a later `exec` criterion does not run. */
export async function matchesAllCriteria(
  criteria: Criterion[],
  directive: Directive,
  context: MatchContext,
): Promise<boolean> {
  for (const criterion of criteria) {
    if ((await matchesCriterion(criterion, directive, context)) === criterion.negated) return false;
  }
  return true;
}

async function matchesCriterion(
  { name, argument }: Criterion,
  directive: Directive,
  context: MatchContext,
): Promise<boolean> {
  const { host, local } = context;
  const isListed = (text = ""): boolean => matchesList(text, argument.split(","));
  switch (name) {
    case "all":
      return true;
    case "canonical":
    case "final":
      return context.finalPass;
    case "host":
      return matchesHost(host.hostname, argument);
    case "originalhost":
      return matchesHost(host.alias, argument);
    case "user":
      return isListed(host.username);
    case "localuser":
      return isListed(local.name);
    case "tagged":
      return isListed(context.tag);
    case "sessiontype":
      return isListed("exec");
    case "localnetwork":
      return isOnNetwork(argument, directive);
    case "exec":
      return commandSucceeds(expandCommand(argument, directive, tokensOf(host, local)), directive, context.abortSignal);
    default:
      throw badDirective(directive, `Match ${show(name)} is not supported; name another file in configFile`);
  }
}

async function commandSucceeds(command: string, directive: Directive, abortSignal: AbortSignal): Promise<boolean> {
  const child = startShellCommand(command, "ignore");
  try {
    const [status] = await once(child, "exit", { signal: abortSignal });
    return status === 0;
  } catch (error) {
    stopShellCommand(child);
    throwIfAborted(abortSignal);
    throw badDirective(directive, `its command cannot start (${messageOf(error)})`);
  }
}

function isOnNetwork(list: string, directive: Directive): boolean {
  const familyOf = (address: string): "ipv4" | "ipv6" => (isIP(address) === 6 ? "ipv6" : "ipv4");
  const networks = new BlockList();
  for (const network of list.split(",")) {
    const [address = "", bits] = network.split("/");
    try {
      if (bits === undefined) networks.addAddress(address, familyOf(address));
      else networks.addSubnet(address, Number(bits), familyOf(address));
    } catch {
      throw badDirective(directive, `${show(network)} is not a network such as 10.0.0.0/8`);
    }
  }
  const addresses = Object.values(networkInterfaces()).flatMap((entries) => entries ?? []);
  return addresses.some(({ address }) => networks.check(address, familyOf(address)));
}
