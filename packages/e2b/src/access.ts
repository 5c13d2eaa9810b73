import { ConfigError } from "@execenv/core";
import { type Rule, refine, rules, serviceUrl } from "@execenv/core/adapter";
import { secret } from "@execenv/core/internal";

const DEFAULT_DOMAIN = "e2b.app";

/** E2B's addresses and the API key. */
export interface Access {
  apiKey: string;
  domain: string;
  apiUrl: string;
  sandboxUrl: string | undefined;
}

export const VARIABLES: Record<keyof Access, string> = {
  apiKey: "E2B_API_KEY",
  domain: "E2B_DOMAIN",
  apiUrl: "E2B_API_URL",
  sandboxUrl: "E2B_SANDBOX_URL",
};

const matching = (pattern: RegExp, problem: string): Rule<string> =>
  refine(rules.text, (text) => (pattern.test(text) ? undefined : problem));

const urlRule = serviceUrl('The key goes in "apiKey"');

/** No message shows the value, which may hold a secret. */
export const accessRules = {
  /** `$E2B_API_KEY` by default. The option or the variable is required. */
  apiKey: secret(matching(/^[!-~]+$/, "must be the key alone, with no space, line break or other character around it")),
  /** The domain of the E2B service. By default `$E2B_DOMAIN`, or else E2B's own cloud. */
  domain: matching(/^[a-z\d-]+(\.[a-z\d-]+)*(:\d{1,5})?$/i, `must be a bare domain name, such as "${DEFAULT_DOMAIN}"`),
  /** The URL of the API, if it is not at `api.` of the domain. `$E2B_API_URL` by default. HTTPS, except on loopback. */
  apiUrl: urlRule,
  /** The URL for requests to sandboxes, if it is not under the domain. `$E2B_SANDBOX_URL` by default. HTTPS, except on loopback. */
  sandboxUrl: urlRule,
};

/** Fills in missing options from the E2B_* variables. Throws a `ConfigError` for a bad variable or a missing key. */
export function findAccess(options: { [Key in keyof Access]?: string | undefined }): Access {
  const setting = (key: keyof Access): string | undefined => options[key] ?? fromVariable(key);
  const apiKey = setting("apiKey");
  if (apiKey === undefined) throw invalidOption("apiKey", `There is no API key. Set ${VARIABLES.apiKey}, or "apiKey"`);
  const domain = setting("domain") ?? DEFAULT_DOMAIN;
  const sandboxUrl = setting("sandboxUrl");
  const apiUrl = withoutFinalSlash(setting("apiUrl") ?? `https://api.${domain}`);
  return { apiKey, domain, apiUrl, sandboxUrl: sandboxUrl && withoutFinalSlash(sandboxUrl) };
}

function fromVariable(key: keyof Access): string | undefined {
  const value = process.env[VARIABLES[key]] || undefined;
  const problem = value && accessRules[key](value);
  if (problem) throw invalidOption(key, `The variable ${VARIABLES[key]} ${problem}`);
  return value;
}

function withoutFinalSlash(url: string): string {
  return url.replace(/\/+$/, "");
}

export function invalidOption(key: string, problem: string): ConfigError {
  return new ConfigError("config.invalid", `createE2bEnv: ${problem}.`, { key: [key] });
}
