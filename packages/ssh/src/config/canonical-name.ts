import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { failure } from "@execenv/core/adapter";
import type { Settings } from "./settings.ts";

/** Applies `CanonicalizeHostname`: appends each of `CanonicalDomains`, and returns the first name that DNS resolves. */
export async function canonicalName(hostname: string, settings: Settings): Promise<string> {
  const mode = settings.choice("canonicalizehostname", ["no", "yes", "always"]) ?? "no";
  if (mode === "no" || (mode === "yes" && settings.isSet("proxy")) || isIP(hostname)) return hostname;
  if (hostname.endsWith(".")) return hostname.slice(0, -1);
  if (hostname.split(".").length - 1 > (settings.count("canonicalizemaxdots") ?? 1)) return hostname;
  const domains = settings.isSet("canonicaldomains") ? settings.first("canonicaldomains")?.words : undefined;
  for (const domain of domains ?? []) {
    const name = `${hostname}.${domain.toLowerCase().replace(/\.$/, "")}`;
    if (await lookup(`${name}.`).catch(() => undefined)) return name;
  }
  if (settings.flag("canonicalizefallbacklocal", true)) return hostname;
  throw failure("connect_failed", `${hostname} is in none of the CanonicalDomains of the SSH configuration.`);
}
