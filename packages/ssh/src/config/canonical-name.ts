import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { failure } from "@execenv/core/adapter";
import type { Settings } from "./settings.ts";

/** The name that `CanonicalizeHostname` makes of `hostname`: the first that resolves in one of `CanonicalDomains`. */
export async function canonicalName(hostname: string, settings: Settings): Promise<string> {
  const mode = settings.choice("canonicalizehostname", ["no", "yes", "always"]) ?? "no";
  if (mode === "no" || (mode === "yes" && settings.isUsed("proxy")) || isIP(hostname)) return hostname;
  if (hostname.endsWith(".")) return hostname.slice(0, -1);
  if (hostname.split(".").length - 1 > (settings.count("canonicalizemaxdots") ?? 1)) return hostname;
  const domains = settings.isUsed("canonicaldomains") ? settings.first("canonicaldomains")?.words : undefined;
  for (const domain of domains ?? []) {
    const name = `${hostname}.${domain.toLowerCase().replace(/\.$/, "")}`;
    if (await lookup(`${name}.`).catch(() => undefined)) return name;
  }
  if (settings.flag("canonicalizefallbacklocal", true)) return hostname;
  throw failure("connect_failed", `${hostname} is in none of the CanonicalDomains of the SSH configuration.`);
}
