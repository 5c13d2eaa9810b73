import type { Logger, RemoteExecutionError } from "@execenv/core";
import { failure, messageOf, printable } from "@execenv/core/adapter";
import type { Endpoint } from "../config/endpoint.ts";
import { describeServer, sshProgramAdvice } from "../errors.ts";
import { quoteForAnyShell } from "../exec-line.ts";
import { fingerprintOf, keyType } from "../key-blob.ts";
import { isEntryFor, type KnownHost, readKnownHosts, recordHostKey } from "./known-hosts.ts";

/** Verifies one server's host key against the pinned fingerprints and known_hosts, for the life of an env. */
export class HostKeyVerifier {
  readonly #endpoint: Endpoint;
  readonly #logger: Required<Logger>;
  #entries: KnownHost[] = [];
  #entriesWithoutPort: KnownHost[] = [];
  /** Later connections must present the same key, even if no file recorded it (`UserKnownHostsFile /dev/null`). */
  #firstVerifiedKey: Buffer | undefined;

  constructor(endpoint: Endpoint, logger: Required<Logger>) {
    this.#endpoint = endpoint;
    this.#logger = logger;
  }

  /** Re-reads the known_hosts files, so that a user's fix takes effect at the next connection. */
  async refresh(): Promise<void> {
    const { name, nameWithoutPort, userFiles, systemFiles, pinnedFingerprints } = this.#endpoint.hostKeys;
    // With a pinned fingerprint the files are optional, so ignore unreadable ones, as in a service's home folder.
    const onError = (error: unknown) => (pinnedFingerprints.length > 0 ? [] : Promise.reject(error));
    const reads = [...userFiles, ...systemFiles].map((file) => readKnownHosts(file).catch(onError));
    const all = (await Promise.all(reads)).flat();
    this.#entries = all.filter((entry) => isEntryFor(name, entry));
    this.#entriesWithoutPort =
      name === nameWithoutPort ? [] : all.filter((entry) => isEntryFor(nameWithoutPort, entry));
  }

  /** The key types to ask the server for first. It may also have keys of other types, which could not be verified. */
  knownTypes(): string[] {
    const recorded =
      this.#endpoint.hostKeys.pinnedFingerprints.length > 0 ? [] : this.#applicableEntries().map(({ key }) => key);
    return [...recorded, ...(this.#firstVerifiedKey ? [this.#firstVerifiedKey] : [])].map(keyType);
  }

  errorIfUntrusted(key: Buffer): RemoteExecutionError | undefined {
    const { pinnedFingerprints, acceptNew, unsupported } = this.#endpoint.hostKeys;
    const withMarker = (marker: string): KnownHost[] =>
      [...this.#entries, ...this.#entriesWithoutPort].filter((entry) => entry.marker === marker);
    const revoked = withMarker("revoked").find((entry) => entry.key.equals(key));
    if (revoked) return this.#keyChangedError(key, `It is revoked in ${revoked.file} line ${revoked.line}.`, "revoked");
    if (pinnedFingerprints.length > 0) {
      if (pinnedFingerprints.includes(fingerprintOf(key))) return undefined;
      const remedy = `Expected ${pinnedFingerprints.join(" or ")}. If the change is expected, update hostKeyFingerprint.`;
      return this.#keyChangedError(key, remedy, "not_pinned");
    }
    if (this.#isRecorded(key)) return undefined;
    const old = this.#entries.find(({ marker }) => marker === undefined);
    if (old) {
      const command = `ssh-keygen -f ${quoteForAnyShell(printable(old.file))} -R ${quoteForAnyShell(this.#endpoint.hostKeys.name)}`;
      const remedy = `The old one is in ${old.file} line ${old.line}. If that is expected, run ${command}.`;
      return this.#keyChangedError(key, remedy);
    }
    if (this.#firstVerifiedKey?.equals(key) === false) {
      const remedy = `It was ${fingerprintOf(this.#firstVerifiedKey)}. If that is expected, create a new env.`;
      return this.#keyChangedError(key, remedy);
    }
    // If `ssh` would verify this host by a method that we lack, accepting a new key would be less secure than `ssh`.
    const certificates = withMarker("cert-authority").length > 0 ? ["a host certificate"] : [];
    const unsupportedChecks = [...certificates, ...unsupported];
    return acceptNew && unsupportedChecks.length === 0 ? undefined : this.#unknownKeyError(key, unsupportedChecks);
  }

  /** Records a new host key. Call it only after the key exchange, in which the server proves that it owns `key`. */
  async remember(key: Buffer): Promise<void> {
    const { name, userFiles, pinnedFingerprints, hashNames } = this.#endpoint.hostKeys;
    const isNew = !this.#firstVerifiedKey && pinnedFingerprints.length === 0 && !this.#isRecorded(key);
    this.#firstVerifiedKey ??= key;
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

  #applicableEntries(): KnownHost[] {
    const unmarked = (entries: KnownHost[]): KnownHost[] => entries.filter(({ marker }) => marker === undefined);
    return unmarked(this.#entries).length > 0 ? unmarked(this.#entries) : unmarked(this.#entriesWithoutPort);
  }

  #isRecorded(key: Buffer): boolean {
    return this.#applicableEntries().some((entry) => entry.key.equals(key));
  }

  #keyChangedError(key: Buffer, remedy: string, reason?: string): RemoteExecutionError {
    const message = `The host key of ${describeServer(this.#endpoint)} has changed (now ${describe(key)}). ${remedy}`;
    return failure("host_key_changed", message, { reason });
  }

  #unknownKeyError(key: Buffer, unsupportedChecks: string[]): RemoteExecutionError {
    const [file = "a known_hosts file"] = this.#endpoint.hostKeys.userFiles;
    const fact = `The host key of ${describeServer(this.#endpoint)} is not known (${describe(key)}).`;
    const remedy = `If that is the right key, add it to ${file} or pin it with hostKeyFingerprint`;
    const rest =
      unsupportedChecks.length === 0
        ? "; acceptNewHostKey: true trusts a host on first use."
        : `. ssh2 cannot verify it by ${unsupportedChecks.join(" or ")}. ${sshProgramAdvice(this.#endpoint)}`;
    return failure("host_key_unknown", `${fact} ${remedy}${rest}`);
  }
}

function describe(key: Buffer): string {
  return `${keyType(key)} ${fingerprintOf(key)}`;
}
