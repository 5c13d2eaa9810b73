import { ConfigError } from "@execenv/core";
import { type Rule, type Rules, rules, serviceUrl } from "@execenv/core/adapter";

const DEFAULT_DOMAIN = "e2b.app";

/** E2B's addresses and the API key. */
export interface Access {
  apiKey: string;
  domain: string;
  apiUrl: string;
  sandboxUrl: string | undefined;
}

const VARIABLES: Record<keyof Access, string> = {
  apiKey: "E2B_API_KEY",
  domain: "E2B_DOMAIN",
  apiUrl: "E2B_API_URL",
  sandboxUrl: "E2B_SANDBOX_URL",
};

const matching =
  (pattern: RegExp, problem: string): Rule =>
  (value) =>
    rules.text(value) ?? (pattern.test(value as string) ? undefined : problem);

const urlRule = serviceUrl('The key goes in "apiKey"');

/** No message shows the value, which may hold a secret. */
export const accessRules: Rules<Access> = {
  apiKey: matching(/^[!-~]+$/, "must be the key alone, with no space, line break or other character around it"),
  domain: matching(/^[a-z\d-]+(\.[a-z\d-]+)*(:\d{1,5})?$/i, `must be a bare domain name, such as "${DEFAULT_DOMAIN}"`),
  apiUrl: urlRule,
  sandboxUrl: urlRule,
};

/** Fills in missing options from the E2B_* variables. Throws a `ConfigError` for a bad variable or a missing key. */
export function findAccess(options: { [Key in keyof Access]?: string | undefined }): Access {
  const setting = (key: keyof Access): string | undefined => options[key] ?? fromVariable(key);
  const apiKey = setting("apiKey");
  if (apiKey === undefined) throw invalid("apiKey", `There is no API key. Set ${VARIABLES.apiKey}, or "apiKey"`);
  const domain = setting("domain") ?? DEFAULT_DOMAIN;
  const sandboxUrl = setting("sandboxUrl");
  return {
    apiKey,
    domain,
    apiUrl: baseOf(setting("apiUrl") ?? `https://api.${domain}`),
    sandboxUrl: sandboxUrl && baseOf(sandboxUrl),
  };
}

function fromVariable(key: keyof Access): string | undefined {
  const value = process.env[VARIABLES[key]] || undefined;
  const problem = value && accessRules[key](value);
  if (problem) throw invalid(key, `The variable ${VARIABLES[key]} ${problem}`);
  return value;
}

function baseOf(url: string): string {
  return url.replace(/\/+$/, "");
}

function invalid(key: keyof Access, problem: string): ConfigError {
  return new ConfigError("config.invalid", `createE2bEnv: ${problem}.`, { key: [key] });
}
