import { EnvError, type ExecutionEnv, type FileSystem } from "@execenv/core";
import { fileFailure, untilAborted } from "@execenv/core/adapter";
import { bindPolicy } from "./policy/bind.ts";
import type { Policy } from "./policy/policy.ts";
import type { Rulebook } from "./policy/rulebook.ts";
import { Resolver } from "./resolve/resolver.ts";
import { type Route, trace } from "./resolve/trace.ts";
import { fold, standardSpelling } from "./spelling.ts";
import { Denial } from "./verdict.ts";

/** What a call does with a path. `pass` only asks where it leads, which may be known of the way to a root too. */
export type Access = "pass" | "read" | "write";

interface Question {
  access: Access;
  followLast: boolean;
  /** For the guard's own `withoutSymlinks()`. */
  refuseLinks?: boolean | undefined;
  abortSignal: AbortSignal | undefined;
}

/** The path steps back out of a folder that is not there. */
export class MissingFolder extends EnvError {
  readonly folder: string;

  constructor(folder: string) {
    super("not_found", fileFailure("not_found").message);
    this.folder = folder;
  }
}

/** Applies one policy to one env. Its methods throw a `Denial`, or the error that the call itself would have had. */
export class Judge {
  readonly env: ExecutionEnv;
  readonly #policy: Policy;
  #binding: Promise<Rulebook> | undefined;

  constructor(env: ExecutionEnv, policy: Policy) {
    this.env = env;
    this.#policy = policy;
  }

  /** Where permitted calls go. */
  get files(): FileSystem {
    return this.#policy.checkThenAct && !this.env.supports("withoutSymlinks") ? this.env : this.env.withoutSymlinks();
  }

  /** The env must be connected. Calls share one attempt, and one that has failed is made again. */
  rulebook(abortSignal: AbortSignal | undefined): Promise<Rulebook> {
    if (!this.env.supports("withoutSymlinks") && !this.#policy.checkThenAct) {
      const risk = "This env has no withoutSymlinks, so a link that appears during a call could lead it elsewhere.";
      throw new Denial("unpinned", this.env.cwd, `${risk} To accept that, set checkThenAct in the policy.`);
    }
    this.#binding ??= bindPolicy(this.env, this.#policy).catch((thrown: unknown) => {
      this.#binding = undefined;
      throw thrown;
    });
    return untilAborted(this.#binding, abortSignal);
  }

  requireWritable(path: string): void {
    if (this.#policy.readOnly === true) throw new Denial("read_only", path, "The policy makes everything read-only.");
  }

  /** Where an absolute path leads, if its spelling, every hop and its landing are allowed. */
  async permit(book: Rulebook, given: string, question: Question): Promise<Route> {
    const path = standardSpelling(given);
    const { access, followLast, refuseLinks, abortSignal } = question;
    const judgeName = (name: string): void => {
      book.requireNotDenied(name);
      if (access !== "write") return;
      book.requireNotReadOnly(name);
      book.requireNoStage(name);
    };
    const spelling = fold(path, book.rules);
    if (access === "write") this.requireWritable(spelling);
    judgeName(spelling);
    if (refuseLinks && spelling === path && book.rootOf(path)) {
      return { landing: path, operand: path, aliases: [], endsInLink: false };
    }

    const route = await trace(path, {
      resolver: new Resolver(this.env, abortSignal),
      rules: book.rules,
      pinned: book.pinned,
      followLast,
      watcher: {
        place: (place) => book.requirePassable(place),
        link(alias) {
          if (refuseLinks) throw fileFailure("path_changed");
          judgeName(alias);
        },
      },
    });
    const { landing, obstacle } = route;
    judgeName(landing);
    if (access !== "pass") book.requireInside(landing);
    if (obstacle?.code === "unresolved") {
      const causes = "a folder is closed, a name is too long, or there are too many links";
      throw new Denial("unresolved", obstacle.at, `Where it leads cannot be known: ${causes}.`);
    }
    if (obstacle?.code === "not_found" && obstacle.isMadeByWrite) throw new MissingFolder(obstacle.at);
    if (obstacle) throw fileFailure(refuseLinks && obstacle.code === "symlink_loop" ? "path_changed" : obstacle.code);
    return route;
  }
}
