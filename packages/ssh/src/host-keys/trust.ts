import type { Logger, RemoteExecutionError } from "@execenv/core";
import { failure, messageOf, printable } from "@execenv/core/adapter";
import type { Endpoint } from "../config/endpoint.ts";
import { nameOf, programRoute } from "../errors.ts";
import { quoteWord } from "../exec-line.ts";
import { fingerprintOf, keyType } from "../key-blob.ts";
import { isEntryFor, type KnownHost, readKnownHosts, recordHostKey } from "./known-hosts.ts";

/** Decides, for the life of an env, whether a key is that of one server. */
export class HostTrust {
  readonly #endpoint: Endpoint;
  readonly #logger: Required<Logger>;
  #entries: KnownHost[] = [];
  #entriesWithoutPort: KnownHost[] = [];
  /** The key of the first login. Where no file keeps it, as with `/dev/null`, a later one must still have the same. */
  #proven: Buffer | undefined;

  constructor(endpoint: Endpoint, logger: Required<Logger>) {
    this.#endpoint = endpoint;
    this.#logger = logger;
  }

  /** Reads the files anew, so that a remedy takes effect at the next connection. */
  async refresh(): Promise<void> {
    const { name, nameWithoutPort, userFiles, systemFiles, pins } = this.#endpoint.hostKeys;
    const reads = [...userFiles, ...systemFiles].map(readKnownHosts);
    // A pin needs no file, and a service's home is often not its own to read.
    const all = (await Promise.all(pins.length > 0 ? reads.map((read) => read.catch(() => [])) : reads)).flat();
    this.#entries = all.filter((entry) => isEntryFor(name, entry));
    this.#entriesWithoutPort =
      name === nameWithoutPort ? [] : all.filter((entry) => isEntryFor(nameWithoutPort, entry));
  }

  /** The types of key to ask for first, since the server may have others that are not on record. */
  knownTypes(): string[] {
    const recorded = this.#endpoint.hostKeys.pins.length > 0 ? [] : this.#vouching().map(({ key }) => key);
    return [...recorded, ...(this.#proven ? [this.#proven] : [])].map(keyType);
  }

  /** Why `key` is not to be trusted, if it is not. */
  objection(key: Buffer): RemoteExecutionError | undefined {
    const { pins, acceptNew, unsupported } = this.#endpoint.hostKeys;
    const marked = (marker: string): KnownHost[] =>
      [...this.#entries, ...this.#entriesWithoutPort].filter((entry) => entry.marker === marker);
    const revoked = marked("revoked").find((entry) => entry.key.equals(key));
    if (revoked) return this.#changed(key, `It is revoked in ${revoked.file} line ${revoked.line}.`, "revoked");
    if (pins.length > 0) {
      if (pins.includes(fingerprintOf(key))) return undefined;
      return this.#changed(
        key,
        `Expected ${pins.join(" or ")}. If the change is expected, update hostKeyFingerprint.`,
        "not_pinned",
      );
    }
    if (this.#isRecorded(key)) return undefined;
    const old = this.#entries.find(({ marker }) => marker === undefined);
    if (old) {
      const command = `ssh-keygen -f ${quoteWord(printable(old.file))} -R ${quoteWord(this.#endpoint.hostKeys.name)}`;
      return this.#changed(key, `The old one is in ${old.file} line ${old.line}. If that is expected, run ${command}.`);
    }
    if (this.#proven?.equals(key) === false) {
      return this.#changed(key, `It was ${fingerprintOf(this.#proven)}. If that is expected, create a new env.`);
    }
    // Where ssh has a way to verify the host that we lack, to accept any new key would be weaker than ssh.
    const beyondUs = [...(marked("cert-authority").length > 0 ? ["a host certificate"] : []), ...unsupported];
    return acceptNew && beyondUs.length === 0 ? undefined : this.#unknown(key, beyondUs);
  }

  /** Call it once the server has proved that it holds `key`, and not when it only shows it. */
  async remember(key: Buffer): Promise<void> {
    const { name, userFiles, pins, hashNames } = this.#endpoint.hostKeys;
    const isNew = !this.#proven && pins.length === 0 && !this.#isRecorded(key);
    this.#proven ??= key;
    const [file] = userFiles;
    if (!isNew || file === undefined) return;
    const subject = `the new host key ${fingerprintOf(key)} of ${name} in ${file}`;
    try {
      await recordHostKey(file, name, key, hashNames);
      this.#logger.info(printable(`Recorded ${subject}.`));
    } catch (error) {
      this.#logger.warn(printable(`Could not record ${subject}: ${messageOf(error)}.`));
    }
  }

  #vouching(): KnownHost[] {
    const plain = (entries: KnownHost[]): KnownHost[] => entries.filter(({ marker }) => marker === undefined);
    return plain(this.#entries).length > 0 ? plain(this.#entries) : plain(this.#entriesWithoutPort);
  }

  #isRecorded(key: Buffer): boolean {
    return this.#vouching().some((entry) => entry.key.equals(key));
  }

  #changed(key: Buffer, remedy: string, reason?: string): RemoteExecutionError {
    const message = `The host key of ${nameOf(this.#endpoint)} has changed (now ${describe(key)}). ${remedy}`;
    return failure("host_key_changed", message, { reason });
  }

  #unknown(key: Buffer, beyondUs: string[]): RemoteExecutionError {
    const [file = "a known_hosts file"] = this.#endpoint.hostKeys.userFiles;
    const fact = `The host key of ${nameOf(this.#endpoint)} is not known (${describe(key)}).`;
    const remedy = `If that is the right key, add it to ${file} or pin it with hostKeyFingerprint`;
    const rest =
      beyondUs.length === 0
        ? "; acceptNewHostKey: true trusts a host on first use."
        : `. ssh2 cannot verify it by ${beyondUs.join(" or ")}. ${programRoute(this.#endpoint)}`;
    return failure("host_key_unknown", `${fact} ${remedy}${rest}`);
  }
}

function describe(key: Buffer): string {
  return `${keyType(key)} ${fingerprintOf(key)}`;
}
