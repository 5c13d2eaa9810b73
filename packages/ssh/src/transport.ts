import type { Duplex } from "node:stream";
import { EnvError } from "@execenv/core";
import { failure, throwIfAborted, untilAborted } from "@execenv/core/adapter";
import type { Channel, ChannelOptions, Transport } from "@execenv/posix";
import type { Connection } from "./connection/connection.ts";
import type { Connector } from "./connection/connector.ts";
import { execLine } from "./exec-line.ts";
import { withoutLeakedDescriptors } from "./leaked-descriptors.ts";

const SPARE_MS = 5000;

/**
 * When the program of one session ends while another session is opening, these versions of Dropbear close the new one,
 * start its program all the same, and abort the whole connection at its first output. Some builds hide their version.
 */
const ONE_SESSION_ONLY = /^SSH-2\.0-dropbear(_202[24]\.8[2-5])?$/;

/** A session's place on a connection, from its request until the server has freed it. */
interface Seat {
  wanted: boolean;
}

/** A connection of the pool, which may still be logging in. */
interface Member {
  ready: Promise<Connection>;
  connection?: Connection;
  cancel: AbortController;
  /** In the order of their requests. */
  seats: Set<Seat>;
  tunnels: number;
  /** False after a refusal or a doubt, until the server frees a session here. */
  available: boolean;
  hasServed: boolean;
  spareTimer?: NodeJS.Timeout;
}

/** Spreads channels over as few connections as the server's `MaxSessions` allows. */
export class SshTransport implements Transport {
  readonly #connect: Connector;
  readonly #spareMs: number;
  readonly #isDropbear: boolean;
  readonly #members = new Set<Member>();
  readonly #closing = new Set<Promise<void>>();
  /** No server tells its limit. It is learnt from the first refusal. */
  #sessionLimit: number | undefined;
  #closed = false;

  constructor(first: Connection, connect: Connector, spareMs: number = SPARE_MS) {
    this.#connect = connect;
    this.#spareMs = spareMs;
    this.#isDropbear = first.server.greeting.startsWith("SSH-2.0-dropbear");
    this.#sessionLimit = ONE_SESSION_ONLY.test(first.server.greeting) ? 1 : undefined;
    this.#addMember(() => Promise.resolve(first));
  }

  async open(argv: readonly string[], { pty, abortSignal }: ChannelOptions = {}): Promise<Channel> {
    const line = execLine(this.#isDropbear ? withoutLeakedDescriptors(argv) : argv);
    for (;;) {
      if (this.#closed) throw failure("destroyed", "The SSH connection has been released.");
      throwIfAborted(abortSignal);
      const member = this.#memberWithRoom() ?? this.#addMember(this.#connect);
      const seat = { wanted: true };
      member.seats.add(seat);
      clearTimeout(member.spareTimer);
      try {
        const channel = await untilAborted(this.#startSession(member, seat, line, pty), abortSignal);
        if (channel) return channel;
      } catch (error) {
        this.#giveUp(member, seat);
        throw error;
      }
    }
  }

  /** Tunnels do not count against `MaxSessions`, so any connection will do. */
  async dial(port: number): Promise<Duplex> {
    if (this.#closed) throw failure("destroyed", "The SSH connection has been released.");
    const open = [...this.#members].filter(({ connection }) => connection?.isOpen !== false);
    const member = open.find(({ available }) => available) ?? open[0] ?? this.#addMember(this.#connect);
    member.tunnels++;
    clearTimeout(member.spareTimer);
    const free = (): void => {
      member.tunnels--;
      this.#retireIfUnused(member);
    };
    try {
      return (await (await member.ready).dial(port)).once("close", free);
    } catch (error) {
      free();
      throw error;
    }
  }

  doubt(): void {
    for (const member of this.#members) member.available &&= !member.connection;
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const member of this.#members) this.#remove(member);
    await Promise.all(this.#closing);
  }

  #memberWithRoom(): Member | undefined {
    return [...this.#members].find(
      ({ available, connection, seats }) =>
        available && connection?.isOpen !== false && seats.size < (this.#sessionLimit ?? Number.POSITIVE_INFINITY),
    );
  }

  #addMember(connect: Connector): Member {
    const cancel = new AbortController();
    const member: Member = {
      ready: connect(cancel.signal),
      cancel,
      seats: new Set(),
      tunnels: 0,
      available: true,
      hasServed: false,
    };
    this.#members.add(member);
    void member.ready.then(
      async (connection) => {
        member.connection = connection;
        await connection.ended;
        // What cut this one has likely cut the others, which may take until their next probe to notice.
        if (this.#members.has(member)) this.doubt();
        this.#remove(member);
      },
      () => this.#remove(member),
    );
    return member;
  }

  /** `undefined` means that the connection is full, and another should be tried. */
  async #startSession(
    member: Member,
    seat: Seat,
    line: string,
    pty: ChannelOptions["pty"],
  ): Promise<Channel | undefined> {
    try {
      const session = await (await member.ready).startSession(line, pty);
      member.hasServed = true;
      void session.abandoned.then(() => this.#giveUp(member, seat));
      void session.freed.then(() => {
        member.seats.delete(seat);
        member.available = true;
      });
      if (!seat.wanted) session.close();
      return session;
    } catch (error) {
      const ahead = [...member.seats].indexOf(seat);
      member.seats.delete(seat);
      const isFull = error instanceof EnvError && error.reason === "capacity" && (ahead > 0 || member.hasServed);
      if (!isFull) throw error;
      this.#sessionLimit = Math.max(this.#sessionLimit ?? 1, ahead);
      member.available = false;
      this.#giveUp(member, seat);
      return undefined;
    }
  }

  #giveUp(member: Member, seat: Seat): void {
    seat.wanted = false;
    this.#retireIfUnused(member);
  }

  /** A connection that no one uses is closed after a while, which also frees sessions whose programs would not end. */
  #retireIfUnused(member: Member): void {
    if (!this.#members.has(member) || member.tunnels > 0 || [...member.seats].some(({ wanted }) => wanted)) return;
    if (!member.connection) return this.#remove(member);
    clearTimeout(member.spareTimer);
    member.spareTimer = setTimeout(() => {
      if (this.#members.size > 1 || member.seats.size > 0 || !member.available) this.#remove(member);
    }, this.#spareMs);
  }

  #remove(member: Member): void {
    if (!this.#members.delete(member)) return;
    clearTimeout(member.spareTimer);
    member.cancel.abort();
    const closing = member.ready
      .then(
        (connection) => connection.close(),
        () => {},
      )
      .finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }
}
