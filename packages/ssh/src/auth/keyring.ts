import { readFile } from "node:fs/promises";
import { errorCode } from "@execenv/core/adapter";
import type { LoginPolicy } from "../config/policies.ts";
import { isMissing } from "../errors.ts";
import { keyType } from "../key-blob.ts";
import { agentIdentities } from "./agent.ts";
import { type Identity, type Obstacles, unsupportedKind } from "./identity.ts";
import { isEncrypted, openPrivateKey, type PrivateKey, parsePublicKey, publicBlobOf } from "./private-key.ts";

/** The keys of one login, in the order of their turns. */
interface Identities {
  /** Those that the caller named. */
  given: Identity[];
  /** Those that the configuration, the agent and the default files add. */
  found: Identity[];
}

interface KeyText {
  label: string;
  given: boolean;
  text: string;
  /** The `.pub` file beside it. */
  publicText: string;
}

/** Finds the keys for one server, and opens each at most once. */
export class Keyring {
  readonly #policy: LoginPolicy;
  /** By text. Opening an encrypted key blocks the event loop for a noticeable time. */
  readonly #opened = new Map<string, PrivateKey | undefined>();

  constructor(policy: LoginPolicy) {
    this.#policy = policy;
  }

  /** As in ssh: the files that the agent also holds, the agent's other keys, and then the other files. */
  async identities(obstacles: Obstacles, abortSignal: AbortSignal): Promise<Identities> {
    const { agent, identitiesOnly, usesKeys } = this.#policy;
    if (!usesKeys) return { given: [], found: [] };
    const inAgent = agent === undefined ? [] : await agentIdentities(agent, obstacles, abortSignal);
    const given: Identity[] = [];
    const heldByAgent: Identity[] = [];
    const onlyInFiles: Identity[] = [];
    for (const keyText of await this.#readKeys(obstacles)) {
      const own = this.#identityOf(keyText, obstacles);
      if (!own) continue;
      const held = inAgent.find((other) => isSameKey(own, other));
      if (!held) this.#noteIfLocked(keyText, obstacles);
      if (!held && !this.#canOpen(keyText.text)) continue;
      const identity = held ? { ...own, sign: signWithEither(held, own) } : own;
      (keyText.given ? given : held ? heldByAgent : onlyInFiles).push(identity);
    }
    const all = [...given, ...heldByAgent, ...(identitiesOnly ? [] : inAgent), ...onlyInFiles];
    const distinct = all.filter((identity) => all.find((other) => isSameKey(identity, other)) === identity);
    return {
      given: distinct.filter((identity) => given.includes(identity)),
      found: distinct.filter((identity) => !given.includes(identity)),
    };
  }

  async #readKeys(obstacles: Obstacles): Promise<KeyText[]> {
    const { privateKey, identityFiles } = this.#policy;
    const read = (path: string): Promise<string> => readFile(path, "utf8").catch(() => "");
    const files = identityFiles.map(async ({ path, origin }) => {
      const [publicText, certificate] = await Promise.all([read(`${path}.pub`), read(`${path}-cert.pub`)]);
      if (certificate) obstacles.unsupported.add(`the certificate ${path}-cert.pub`);
      const text = await readFile(path, "utf8").catch((error: unknown) => {
        if (!isMissing(error)) obstacles.notes.add(`${path} cannot be read (${errorCode(error)}).`);
        else if (origin !== "default") obstacles.notes.add(`${path} does not exist.`);
        return undefined;
      });
      if (text === undefined && !publicText) return [];
      return [{ label: path, given: origin === "option", text: text ?? "", publicText }];
    });
    const direct = privateKey
      ? [{ label: "privateKey", given: true, text: privateKey.toString(), publicText: "" }]
      : [];
    return [...direct, ...(await Promise.all(files)).flat()];
  }

  /** Where the public half is in the clear, the key is opened only once the server has said that it takes it. */
  #identityOf(keyText: KeyText, obstacles: Obstacles): Identity | undefined {
    const { label, text, publicText } = keyText;
    const blob = publicBlobOf(text) ?? this.#open(text)?.publicKey.getPublicSSH() ?? publicBlobOf(publicText);
    const kind = blob && unsupportedKind(keyType(blob));
    const publicKey = blob && !kind ? parsePublicKey(blob) : undefined;
    if (!publicKey) {
      if (kind) obstacles.unsupported.add(`the ${kind} ${label}`);
      else obstacles.notes.add(`${label} ${this.#whyClosed(text)}.`);
      return undefined;
    }
    return {
      label,
      publicKey,
      sign: async (data, hash) => {
        const key = this.#open(text);
        if (!key) throw new Error(this.#whyClosed(text));
        return key.sign(data, hash);
      },
    };
  }

  #noteIfLocked({ label, text }: KeyText, obstacles: Obstacles): void {
    if (text && !this.#canOpen(text)) obstacles.notes.add(`${label} ${this.#whyClosed(text)}.`);
  }

  #canOpen(text: string): boolean {
    return isEncrypted(text) ? Boolean(this.#policy.passphrase) : this.#open(text) !== undefined;
  }

  #open(text: string): PrivateKey | undefined {
    if (!this.#opened.has(text)) this.#opened.set(text, openPrivateKey(text, this.#policy.passphrase));
    return this.#opened.get(text);
  }

  #whyClosed(text: string): string {
    if (isEncrypted(text)) {
      if (this.#policy.passphrase) return "is encrypted, and the passphrase does not open it";
      return "is encrypted: pass its passphrase, or add it to the agent with ssh-add";
    }
    if (publicBlobOf(text) && !text.includes("PRIVATE KEY"))
      return "is a public key, and no agent holds its private half";
    return "is not a private key in OpenSSH, PEM or PKCS #8 format";
  }
}

function isSameKey(one: Identity, other: Identity): boolean {
  return one.publicKey.getPublicSSH().equals(other.publicKey.getPublicSSH());
}

/** If neither can sign, the agent's reason is the one that counts. */
function signWithEither(agent: Identity, file: Identity): Identity["sign"] {
  return (data, hash) =>
    agent.sign(data, hash).catch((refusal: unknown) => file.sign(data, hash).catch(() => Promise.reject(refusal)));
}
