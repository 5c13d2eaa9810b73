import type { RemoteExecutionError } from "@execenv/core";
import { failure, messageOf, show } from "@execenv/core/adapter";
import ssh2, { type AnyAuthMethod, type ParsedKey, type Prompt, type SignCallback } from "ssh2";
import type { Endpoint } from "../config/endpoint.ts";
import { describeServer, sshProgramAdvice } from "../errors.ts";
import { type Identity, LoginProblems, type SignatureHash } from "./identity.ts";
import type { Keyring } from "./keyring.ts";

interface Attempt {
  method: "publickey" | "password" | "keyboard-interactive";
  label: string;
  request: AnyAuthMethod;
}

/** Chooses the authentication attempts of one login, and builds the error when all of them have failed. */
export class Login {
  readonly #endpoint: Endpoint;
  readonly #keyring: Keyring;
  readonly #finished: AbortSignal;
  readonly #problems = new LoginProblems();
  readonly #tried = new Set<string>();
  #remaining: Attempt[] | undefined;
  #serverMethods: string[] = [];
  #methodsAreStale = true;
  #passwordAsked = false;

  constructor(endpoint: Endpoint, keyring: Keyring, finished: AbortSignal) {
    this.#endpoint = endpoint;
    this.#keyring = keyring;
    this.#finished = finished;
  }

  async next(serverMethods: string[] | null): Promise<AnyAuthMethod | undefined> {
    // The server answers the method "none" with the methods that it accepts. That list can change after a successful
    // signature (when two methods are required), and ssh2 does not report the new list, so ask again.
    if (this.#methodsAreStale) {
      this.#methodsAreStale = false;
      return { type: "none", username: this.#endpoint.username };
    }
    this.#serverMethods = serverMethods ?? [];
    this.#remaining ??= await this.#planAttempts();
    const attempt = this.#remaining.find(({ method }) => this.#serverMethods.includes(method));
    if (!attempt) return undefined;
    this.#remaining = this.#remaining.filter((other) => other !== attempt);
    this.#tried.add(attempt.label);
    return attempt.request;
  }

  /** Builds the error for a login that has no attempts left, or that the server has ended because of `cause`. */
  failure(cause?: string): RemoteExecutionError {
    const { username, login } = this.#endpoint;
    const unsupported = [...this.#problems.unsupported, ...login.unsupported];
    if (this.#serverMethods.some((method) => method.startsWith("gssapi"))) unsupported.push("GSSAPI");
    if (this.#serverMethods.includes("keyboard-interactive") && login.password === undefined) {
      unsupported.push("a prompt for anything but a password");
    }
    const sentences = [
      `${describeServer(this.#endpoint)} refused the login of ${show(username)}.`,
      cause,
      `It accepts ${this.#serverMethods.join(", ") || "no method"}.`,
      this.#tried.size > 0 ? `Tried ${[...this.#tried].join(", ")}.` : "There was nothing to try.",
      ...this.#problems.notes,
      "Check username, and give privateKey, identityFile, agent or password.",
      unsupported.length > 0 && `ssh2 cannot use ${unsupported.join(" or ")}. ${sshProgramAdvice(this.#endpoint)}`,
    ];
    return failure("auth_failed", sentences.filter(Boolean).join(" "));
  }

  /** Credentials from the options come first, so that an agent with many keys cannot use up `MaxAuthTries`. */
  async #planAttempts(): Promise<Attempt[]> {
    const { fromOptions, discovered } = await this.#keyring.identities(this.#problems, this.#finished);
    const offer = (identity: Identity): Attempt => this.#keyAttempt(identity);
    return [...fromOptions.map(offer), ...this.#passwordAttempts(), ...discovered.map(offer)];
  }

  /** Wraps the key in a fake agent, because an agent is the only way to make ssh2 sign lazily and asynchronously. */
  #keyAttempt(identity: Identity): Attempt {
    const agent = Object.assign(Object.create(ssh2.BaseAgent.prototype), {
      getIdentities: (callback: (error: undefined, keys: ParsedKey[]) => void) =>
        callback(undefined, [identity.publicKey]),
      sign: (_key: ParsedKey, data: Buffer, options: { hash?: SignatureHash }, callback: SignCallback) =>
        void this.#sign(identity, data, options.hash, callback),
    });
    const request = { type: "agent", username: this.#endpoint.username, agent } as const;
    return { method: "publickey", label: identity.label, request };
  }

  async #sign(identity: Identity, data: Buffer, hash: SignatureHash, callback: SignCallback): Promise<void> {
    try {
      const signature = await identity.sign(data, hash);
      this.#methodsAreStale = true;
      if (!this.#finished.aborted) callback(undefined, signature);
    } catch (error) {
      this.#problems.notes.add(`${identity.label} ${messageOf(error)}.`);
      if (!this.#finished.aborted) callback(new Error("The key did not sign."));
    }
  }

  #passwordAttempts(): Attempt[] {
    const { username, login } = this.#endpoint;
    const { password } = login;
    if (password === undefined) return [];
    const interactive: AnyAuthMethod = {
      type: "keyboard-interactive",
      username,
      prompt: (_title, _instructions, _language, prompts, finish) =>
        finish(prompts.map((prompt) => this.#answer(prompt, password))),
    };
    return [
      { method: "password", label: "the password", request: { type: "password", username, password } },
      { method: "keyboard-interactive", label: "the password", request: interactive },
    ];
  }

  /** Answers the first hidden prompt with the password. Other prompts, such as for a one-time code, get "". */
  #answer({ prompt, echo }: Prompt, password: string): string {
    if (echo || this.#passwordAsked) {
      this.#problems.unsupported.add(`the prompt ${show(password ? prompt.replaceAll(password, "…") : prompt)}`);
      return "";
    }
    this.#passwordAsked = true;
    return password;
  }
}
