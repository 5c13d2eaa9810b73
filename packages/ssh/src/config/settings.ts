import { parsePort } from "../destination.ts";
import { badDirective, type Directive } from "./directives.ts";

/** Keywords that set the same value, so that whichever comes first in the configuration wins. */
const SAME_SETTING = new Map([
  ["proxyjump", "proxy"],
  ["proxycommand", "proxy"],
]);
const SECONDS: Readonly<Record<string, number>> = { "": 1, s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };

/** The directives that apply to one host. For each keyword the first directive wins, except in `all()`. */
export class Settings {
  readonly #directives = new Map<string, Directive[]>();

  add(directive: Directive): void {
    const name = SAME_SETTING.get(directive.keyword) ?? directive.keyword;
    this.#directives.set(name, [...this.all(name), directive]);
  }

  all(name: string): Directive[] {
    return this.#directives.get(name) ?? [];
  }

  first(name: string): Directive | undefined {
    return this.all(name)[0];
  }

  word(name: string): string | undefined {
    return this.first(name)?.words[0];
  }

  /** Whether a setting is present and is not `none`. */
  isSet(name: string): boolean {
    return (this.word(name)?.toLowerCase() ?? "none") !== "none";
  }

  /** Whether a yes/no setting is present and is not `no` or `false`. */
  isOn(name: string): boolean {
    return !["no", "false"].includes(this.word(name)?.toLowerCase() ?? "no");
  }

  /** Parses a setting whose value must be one of `choices`. `true` and `false` are read as `yes` and `no`. */
  choice<Choice extends string>(name: string, choices: readonly Choice[]): Choice | undefined {
    return this.#parse(name, choices.join(" or "), (word) => {
      const spelling = word
        .toLowerCase()
        .replace(/^true$/, "yes")
        .replace(/^false$/, "no");
      return choices.find((choice) => choice === spelling);
    });
  }

  flag(name: string, byDefault: boolean): boolean {
    const value = this.choice(name, ["yes", "no"]);
    return value === undefined ? byDefault : value === "yes";
  }

  port(): number | undefined {
    return this.#parse("port", "a number from 1 to 65535", (word) => (word === "ssh" ? 22 : parsePort(word)));
  }

  count(name: string): number | undefined {
    return this.#parse(name, "a whole number", (word) => (/^\d+$/.test(word) ? Number(word) : undefined));
  }

  /** Parses a duration such as `90` or `1m30s`. Zero and `none` count as not set. */
  milliseconds(name: string): number | undefined {
    const seconds = this.#parse(name, "a time such as 30 or 1m30s", (word) => {
      if (!/^(none|(\d+[smhdw])*\d*)$/i.test(word)) return undefined;
      const parts = [...word.toLowerCase().matchAll(/(\d+)(\D?)/g)];
      return parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (SECONDS[unit] ?? 1), 0);
    });
    return seconds ? seconds * 1000 : undefined;
  }

  #parse<Value>(name: string, expected: string, parse: (word: string) => Value | undefined): Value | undefined {
    const directive = this.first(name);
    if (!directive) return undefined;
    const value = parse(directive.words[0] ?? "");
    if (value === undefined) throw badDirective(directive, `${directive.keyword} must be ${expected}`);
    return value;
  }
}
