import { readFile, stat } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import { errorCode, messageOf } from "@execenv/core/adapter";
import type { Destination } from "../destination.ts";
import { badConfig, isMissing } from "../errors.ts";
import { canonicalName } from "./canonical-name.ts";
import { badDirective, type Directive, parseDirectives } from "./directives.ts";
import { glob } from "./glob.ts";
import { type LocalUser, localPath, userFiles } from "./local-user.ts";
import { allHold, parseCriteria } from "./match.ts";
import { matchesList } from "./patterns.ts";
import { Settings } from "./settings.ts";
import { expand, type HostFacts, tokensOf } from "./tokens.ts";

const MAX_INCLUDE_DEPTH = 16;

interface Source {
  path: string;
  /** Where its relative includes start. */
  includeDir: string;
  /** A file that the caller named must exist, and is trusted whoever owns it. */
  named: boolean;
  depth: number;
}

/** Reads the configuration for one host, by the rules of OpenSSH's client. */
export class ConfigReader {
  readonly settings = new Settings();
  readonly #destination: Destination;
  readonly #local: LocalUser;
  readonly #abortSignal: AbortSignal;
  /** Set after the first pass. In the final pass, `Host` lines are matched against it and not the alias. */
  #finalHostname: string | undefined;
  #wantsFinalPass = false;

  constructor(destination: Destination, local: LocalUser, abortSignal: AbortSignal) {
    this.#destination = destination;
    this.#local = local;
    this.#abortSignal = abortSignal;
  }

  /** The host by what has been read so far. */
  get host(): HostFacts {
    const { host: alias, user, port } = this.#destination;
    const { settings } = this;
    const hostname = settings.first("hostname");
    const proxy = settings.first("proxy");
    return {
      alias,
      hostname: this.#finalHostname ?? (hostname ? expand(hostname.words[0] ?? "", hostname, { h: alias }) : alias),
      port: port ?? settings.port() ?? 22,
      username: user ?? settings.word("user") ?? this.#local.name,
      hostKeyAlias: settings.word("hostkeyalias")?.toLowerCase(),
      proxyJump: proxy?.keyword === "proxyjump" && settings.isUsed("proxy") ? (proxy.words[0] ?? "") : "",
    };
  }

  async read(configFile: string | false | undefined): Promise<void> {
    const sources = this.#sources(configFile);
    for (const source of sources) await this.#readFile(source);
    const { hostname } = this.host;
    // ssh takes any name with these characters for an IPv6 address, and leaves it as it is.
    this.#finalHostname = /[:%]/.test(hostname) ? hostname : await canonicalName(hostname.toLowerCase(), this.settings);
    if (!this.#wantsFinalPass && !this.settings.isOn("canonicalizehostname")) return;
    for (const source of sources) await this.#readFile(source);
  }

  #sources(configFile: string | false | undefined): Source[] {
    if (configFile === false || configFile === "none") return [];
    const local = this.#local;
    const user = { includeDir: "~/.ssh", named: false, depth: 0 };
    if (configFile !== undefined) return [{ ...user, path: localPath(configFile, local), named: true }];
    const system = { ...user, path: join(local.systemDir, "ssh_config"), includeDir: local.systemDir };
    return [...userFiles(["config"], local).map((path) => ({ ...user, path })), system];
  }

  async #readFile(source: Source): Promise<void> {
    let applies = true;
    for (const directive of parseDirectives(await this.#load(source), source.path)) {
      const { keyword, words } = directive;
      if (keyword === "host") applies = matchesList(this.#finalHostname ?? this.#destination.host, words);
      else if (keyword === "match") applies = await this.#matches(directive);
      else if (applies && keyword === "include") await this.#include(directive, source);
      else if (applies) this.settings.add(directive);
    }
  }

  #matches(directive: Directive): Promise<boolean> {
    const criteria = parseCriteria(directive);
    this.#wantsFinalPass ||= criteria.some(({ name }) => name === "final");
    return allHold(criteria, directive, {
      host: this.host,
      local: this.#local,
      tag: this.settings.word("tag") ?? "",
      finalPass: this.#finalHostname !== undefined,
      abortSignal: this.#abortSignal,
    });
  }

  async #include(directive: Directive, { includeDir, depth }: Source): Promise<void> {
    if (depth === MAX_INCLUDE_DEPTH) throw badDirective(directive, "files include each other without end");
    for (const word of directive.words) {
      const pattern = expand(word, directive, tokensOf(this.host, this.#local), this.#local.variables);
      const anchored = isAbsolute(pattern) || pattern.startsWith("~") ? pattern : `${includeDir}/${pattern}`;
      for (const path of await glob(localPath(anchored, this.#local))) {
        await this.#readFile({ path, includeDir, named: false, depth: depth + 1 });
      }
    }
  }

  async #load({ path, named, depth }: Source): Promise<string> {
    const found = await Promise.all([readFile(path, "utf8"), stat(path)]).catch((error: unknown) => {
      // Like ssh, pass over a default file that cannot be read, and a folder that an Include happens to match.
      if (!named && (depth === 0 || isMissing(error) || errorCode(error) === "EISDIR")) return undefined;
      throw badConfig(`Cannot read the SSH configuration ${path}: ${messageOf(error)}.`, error);
    });
    if (!found) return "";
    const [content, info] = found;
    const { uid, systemDir } = this.#local;
    const othersCanWrite = uid !== undefined && (![0, uid].includes(info.uid) || (info.mode & 0o002) !== 0);
    if (othersCanWrite && info.isFile() && !named && !path.startsWith(`${systemDir}/`)) {
      throw badConfig(`Another user can change ${path}, and so run commands as you. Own it, and chmod 600 it.`);
    }
    return content;
  }
}
