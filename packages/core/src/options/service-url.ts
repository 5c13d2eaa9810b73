import { type Rule, refine } from "./rule.ts";
import { rules } from "./rules.ts";

const LOOPBACK = /^(localhost|(::ffff:)?127(\.\d+){3}|::1|\[::1\])$/;

/** Whether a host name or an address, as a URL or a socket gives it, is this machine's loopback. */
export function isLoopback(host: string): boolean {
  return LOOPBACK.test(host);
}

/** The rule of a URL that secrets are sent to. `hint` says where a credential belongs. No message shows the value. */
export function serviceUrl(hint: string): Rule<string> {
  return refine(rules.text, (text) => {
    if (!/^https?:\/\/\S+$/i.test(text) || !URL.canParse(text)) return 'must be a URL that starts with "https://"';
    const { protocol, hostname, username, password } = new URL(text);
    if (username || password) return `must carry no user name or password. ${hint}`;
    if (/[?#]/.test(text)) return "must have no query or fragment";
    return protocol === "http:" && !isLoopback(hostname) ? "must use HTTPS, except on loopback" : undefined;
  });
}
