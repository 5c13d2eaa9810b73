import { readFile } from "node:fs/promises";
import { errorCode } from "@execenv/core/adapter";
import type { LoginPolicy } from "../config/policies.ts";
import { isNotFound } from "../errors.ts";
import { keyType } from "../key-blob.ts";
import { agentIdentities } from "./agent.ts";
import { type Identity, type LoginProblems, unsupportedKeyKind } from "./identity.ts";
import { isEncrypted, type PrivateKey, parsePrivateKey, parsePublicKey, publicBlobOf } from "./private-key.ts";

/** The keys for one login. Each list is in the order in which its keys are offered to the server. */
interface Identities {
  /** Keys from the `privateKey` and `identityFile` options. */
  fromOptions: Identity[];
  /** Keys from the SSH configuration, the agent and the default key files. */
  discovered: Identity[];
}

interface KeySource {
  label: string;
  fromOptions: boolean;
  text: string;
  /** The content of the key's `.pub` file, or "". */
  publicText: string;
}

/** Finds the keys to offer to one server. Each private key is decrypted at most once. */
export class Keyring {
  readonly #policy: LoginPolicy;
  /** Parsed keys, cached by the key's text, because decrypting a key blocks the event loop for a noticeable time. */
  readonly #parsed = new Map<string, PrivateKey | undefined>();

  constructor(policy: LoginPolicy) {
    this.#policy = policy;
  }

  /** Orders keys as `ssh` does: key files that are also in the agent, the agent's other keys, then the other files. */
  async identities(problems: LoginProblems, abortSignal: AbortSignal): Promise<Identities> {
    const { agent, identitiesOnly, usesKeys } = this.#policy;
    if (!usesKeys) return { fromOptions: [], discovered: [] };
    const inAgent = agent === undefined ? [] : await agentIdentities(agent, problems, abortSignal);
    const fromOptions: Identity[] = [];
    const heldByAgent: Identity[] = [];
    const onlyInFiles: Identity[] = [];
    for (const source of await this.#readKeys(problems)) {
      const fileKey = this.#identityOf(source, problems);
      if (!fileKey) continue;
      const agentKey = inAgent.find((other) => isSameKey(fileKey, other));
      if (!agentKey && !this.#canParse(source.text)) {
        if (source.text) problems.notes.add(`${source.label} ${this.#whyUnusable(source.text)}.`);
        continue;
      }
      const identity = agentKey ? { ...fileKey, sign: signWithEither(agentKey, fileKey) } : fileKey;
      (source.fromOptions ? fromOptions : agentKey ? heldByAgent : onlyInFiles).push(identity);
    }
    const all = [...fromOptions, ...heldByAgent, ...(identitiesOnly ? [] : inAgent), ...onlyInFiles];
    const distinct = all.filter((identity) => all.find((other) => isSameKey(identity, other)) === identity);
    return {
      fromOptions: distinct.filter((identity) => fromOptions.includes(identity)),
      discovered: distinct.filter((identity) => !fromOptions.includes(identity)),
    };
  }

  async #readKeys(problems: LoginProblems): Promise<KeySource[]> {
    const { privateKey, identityFiles } = this.#policy;
    const read = (path: string): Promise<string> => readFile(path, "utf8").catch(() => "");
    const files = identityFiles.map(async ({ path, origin }) => {
      const [publicText, certificate] = await Promise.all([read(`${path}.pub`), read(`${path}-cert.pub`)]);
      if (certificate) problems.unsupported.add(`the certificate ${path}-cert.pub`);
      const text = await readFile(path, "utf8").catch((error: unknown) => {
        if (!isNotFound(error)) problems.notes.add(`${path} cannot be read (${errorCode(error)}).`);
        else if (origin !== "default") problems.notes.add(`${path} was not found.`);
        return undefined;
      });
      if (text === undefined && !publicText) return [];
      return [{ label: path, fromOptions: origin === "option", text: text ?? "", publicText }];
    });
    const inline = privateKey
      ? [{ label: "privateKey", fromOptions: true, text: privateKey.toString(), publicText: "" }]
      : [];
    return [...inline, ...(await Promise.all(files)).flat()];
  }

  /**
   * If the public key can be read without the passphrase, the private key is not decrypted until the server has
   * accepted the public key and asks for a signature.
   */
  #identityOf(source: KeySource, problems: LoginProblems): Identity | undefined {
    const { label, text, publicText } = source;
    const blob = publicBlobOf(text) ?? this.#parse(text)?.publicKey.getPublicSSH() ?? publicBlobOf(publicText);
    const kind = blob && unsupportedKeyKind(keyType(blob));
    const publicKey = blob && !kind ? parsePublicKey(blob) : undefined;
    if (!publicKey) {
      if (kind) problems.unsupported.add(`the ${kind} ${label}`);
      else problems.notes.add(`${label} ${this.#whyUnusable(text)}.`);
      return undefined;
    }
    return {
      label,
      publicKey,
      sign: async (data, hash) => {
        const key = this.#parse(text);
        if (!key) throw new Error(this.#whyUnusable(text));
        return key.sign(data, hash);
      },
    };
  }

  #canParse(text: string): boolean {
    return isEncrypted(text) ? Boolean(this.#policy.passphrase) : this.#parse(text) !== undefined;
  }

  #parse(text: string): PrivateKey | undefined {
    if (!this.#parsed.has(text)) this.#parsed.set(text, parsePrivateKey(text, this.#policy.passphrase));
    return this.#parsed.get(text);
  }

  #whyUnusable(text: string): string {
    if (isEncrypted(text)) {
      if (this.#policy.passphrase) return "is encrypted, and the passphrase does not decrypt it";
      return "is encrypted: pass its passphrase, or add it to the agent with ssh-add";
    }
    if (publicBlobOf(text) && !text.includes("PRIVATE KEY"))
      return "is a public key, and no agent holds its private key";
    return "is not a private key in OpenSSH, PEM or PKCS #8 format";
  }
}

function isSameKey(key: Identity, other: Identity): boolean {
  return key.publicKey.getPublicSSH().equals(other.publicKey.getPublicSSH());
}

/** Signs with the agent and falls back to the key file. If both fail, rejects with the agent's error. */
function signWithEither(agent: Identity, file: Identity): Identity["sign"] {
  return (data, hash) =>
    agent.sign(data, hash).catch((refusal: unknown) => file.sign(data, hash).catch(() => Promise.reject(refusal)));
}
