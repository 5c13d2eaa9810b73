import { readFile, stat } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import { errorCode, messageOf } from "@execenv/core/adapter";
import type { Destination } from "../destination.ts";
import { badConfig, isNotFound } from "../errors.ts";
import { canonicalName } from "./canonical-name.ts";
import { badDirective, type Directive, parseDirectives } from "./directives.ts";
import { glob } from "./glob.ts";
import { type LocalUser, localPath, userFiles } from "./local-user.ts";
import { matchesAllCriteria, parseCriteria } from "./match.ts";
import { matchesList } from "./patterns.ts";
import { Settings } from "./settings.ts";
import { expand, type HostInfo, tokensOf } from "./tokens.ts";

const MAX_INCLUDE_DEPTH = 16;

interface ConfigFile {
  path: string;
  /** The folder that relative `Include` paths in this file are resolved against. */
  includeDir: string;
  /** Whether this is the `configFile` option. That file must exist, and its owner and mode are not checked. */
  isExplicit: boolean;
  depth: number;
}

/** Reads the configuration for one host, by the rules of OpenSSH's client. */
export class ConfigReader {
  readonly settings = new Settings();
  readonly #destination: Destination;
  readonly #local: LocalUser;
  readonly #abortSignal: AbortSignal;
  /** Set after the first pass over the files. The final pass matches `Host` lines against this, not the alias. */
  #finalHostname: string | undefined;
  #wantsFinalPass = false;

  constructor(destination: Destination, local: LocalUser, abortSignal: AbortSignal) {
    this.#destination = destination;
    this.#local = local;
    this.#abortSignal = abortSignal;
  }

  /** The host's name, port and user according to the directives read so far. */
  get host(): HostInfo {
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
      proxyJump: proxy?.keyword === "proxyjump" && settings.isSet("proxy") ? (proxy.words[0] ?? "") : "",
    };
  }

  async read(configFile: string | false | undefined): Promise<void> {
    const sources = this.#configFiles(configFile);
    for (const source of sources) await this.#readFile(source);
    const { hostname } = this.host;
    // Like `ssh`, treat a name that contains `:` or `%` as an IPv6 address, and do not canonicalize it.
    this.#finalHostname = /[:%]/.test(hostname) ? hostname : await canonicalName(hostname.toLowerCase(), this.settings);
    if (!this.#wantsFinalPass && !this.settings.isOn("canonicalizehostname")) return;
    for (const source of sources) await this.#readFile(source);
  }

  #configFiles(configFile: string | false | undefined): ConfigFile[] {
    if (configFile === false || configFile === "none") return [];
    const local = this.#local;
    const user = { includeDir: "~/.ssh", isExplicit: false, depth: 0 };
    if (configFile !== undefined) return [{ ...user, path: localPath(configFile, local), isExplicit: true }];
    const system = { ...user, path: join(local.systemDir, "ssh_config"), includeDir: local.systemDir };
    return [...userFiles(["config"], local).map((path) => ({ ...user, path })), system];
  }

  async #readFile(source: ConfigFile): Promise<void> {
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
    return matchesAllCriteria(criteria, directive, {
      host: this.host,
      local: this.#local,
      tag: this.settings.word("tag") ?? "",
      finalPass: this.#finalHostname !== undefined,
      abortSignal: this.#abortSignal,
    });
  }

  async #include(directive: Directive, { includeDir, depth }: ConfigFile): Promise<void> {
    if (depth === MAX_INCLUDE_DEPTH) throw badDirective(directive, "files include each other without end");
    for (const word of directive.words) {
      const pattern = expand(word, directive, tokensOf(this.host, this.#local), this.#local.variables);
      const absolute = isAbsolute(pattern) || pattern.startsWith("~") ? pattern : `${includeDir}/${pattern}`;
      for (const path of await glob(localPath(absolute, this.#local))) {
        await this.#readFile({ path, includeDir, isExplicit: false, depth: depth + 1 });
      }
    }
  }

  async #load({ path, isExplicit, depth }: ConfigFile): Promise<string> {
    const found = await Promise.all([readFile(path, "utf8"), stat(path)]).catch((error: unknown) => {
      // Like `ssh`, skip a default file that cannot be read, and an `Include` match that is missing or is a folder.
      if (!isExplicit && (depth === 0 || isNotFound(error) || errorCode(error) === "EISDIR")) return undefined;
      throw badConfig(`Cannot read the SSH configuration ${path}: ${messageOf(error)}.`, error);
    });
    if (!found) return "";
    const [content, info] = found;
    const { uid, systemDir } = this.#local;
    const othersCanWrite = uid !== undefined && (![0, uid].includes(info.uid) || (info.mode & 0o002) !== 0);
    if (othersCanWrite && info.isFile() && !isExplicit && !path.startsWith(`${systemDir}/`)) {
      throw badConfig(`Another user can change ${path}, and so run commands as you. Own it, and chmod 600 it.`);
    }
    return content;
  }
}
