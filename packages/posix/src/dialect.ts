import { RemoteExecutionError } from "@execenv/core";
import { decodeName } from "@execenv/core/adapter";
import { quoteVerbatim } from "./protocol/quote.ts";

/** What the probe found out about a target. */
export interface Dialect {
  os: string;
  cwd: string;
  home: string | undefined;
  cdPath: string | undefined;
  /** The env's private folder. */
  temp: string;
  /** The hard limit in every command's marker, where commands can be marked. */
  hardLimit: number | undefined;
  /** The soft limit that marks the engine's own processes, or "". */
  shellMark: string;
  /** Names the processes that the first shell can see, where there are namespaces. */
  namespace: string;
  gnuFind: boolean;
  /** Whether file calls can be kept from passing through links. */
  pins: boolean;
  /** Whether the tool that takes a payload may take what follows it too. */
  readsAhead: boolean;
  /** What runs shell text. Only one that the user asked for can be missing. */
  shell: string;
  hasShell: boolean;
  shellIsBusyBox: boolean;
  /** The shell that can give a command a process group. */
  launcher: string;
  /** The tool that can relay a connection, or "". */
  portRelay: string;
  programs: { sh: string; cat: string; env: string };
}

/** Reads the probe's fields. A target that lacks something gets its one clear error here. */
export function parseDialect(probed: Buffer, wantedShell: string | undefined): Dialect {
  const facts = factsOf(probed);
  const fact = (name: string): string => facts.get(name) ?? "";
  if (facts.has("missing")) {
    const tools = fact("missing").trim().replaceAll(" ", ", ");
    throw lacking(`The target lacks ${tools}. Install the usual tools of GNU, BusyBox, toybox or BSD.`, "missing_tool");
  }
  if (!fact("_temp")) {
    const tried = "$TMPDIR, /tmp, /var/tmp, /data/local/tmp and /dev/shm";
    throw lacking(`The target has no writable folder for temporary files: tried ${tried}.`, "no_temp_folder");
  }
  return {
    os: fact("os").toLowerCase(),
    cwd: fact("cwd").startsWith("/") ? fact("cwd") : "/",
    home: fact("home") || undefined,
    cdPath: fact("cdpath") || undefined,
    temp: fact("_temp"),
    hardLimit: /^[1-9]\d{5,9}$/.test(fact("_hard")) ? Number(fact("_hard")) : undefined,
    shellMark: fact("_mark"),
    namespace: fact("namespace"),
    gnuFind: fact("_gnu_find") !== "",
    pins: fact("pins") !== "",
    readsAhead: fact("_gnu_dd") === "",
    shell: fact("shell") || (wantedShell ?? "sh"),
    hasShell: fact("shell") !== "",
    shellIsBusyBox: fact("busybox") !== "",
    launcher: fact("launcher"),
    portRelay: fact("port_relay"),
    programs: { sh: fact("_sh"), cat: fact("_cat"), env: fact("env") },
  };
}

/** Shell code that tells a later shell what the probe found. */
export function settingsOf(probed: Buffer): string {
  return [...factsOf(probed)]
    .filter(([name]) => /^_[a-z_]+$/.test(name))
    .map(([name, value]) => `${name}=${quoteVerbatim(value)}`)
    .join("\n");
}

function factsOf(probed: Buffer): Map<string, string> {
  return new Map(
    decodeName(probed)
      .split("\0")
      .map((field): [string, string] => [field.slice(0, field.indexOf("=")), field.slice(field.indexOf("=") + 1)]),
  );
}

function lacking(message: string, reason: string): RemoteExecutionError {
  return new RemoteExecutionError("connect_failed", message, { reason, retryable: false });
}
