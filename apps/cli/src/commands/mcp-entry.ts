import { existsSync, realpathSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import type { LaneInfo, LanesSource } from "@execenv/lanes";
import type { McpFlags } from "../command-line/flags.ts";

/** What leads each type of lane to its back end, and holds no secret. */
const VARIABLES_BY_TYPE: ReadonlyMap<string, readonly string[]> = new Map([
  ["host", []],
  ["ssh", ["SSH_AUTH_SOCK"]],
  [
    "docker",
    [
      ["DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS", "DOCKER_TLS_VERIFY"],
      // For a rootless daemon's socket, a daemon behind ssh://, and credential helpers that ask the desktop's keyring.
      ["XDG_RUNTIME_DIR", "SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS"],
    ].flat(),
  ],
  [
    "k8s",
    [
      ["KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"],
      // For the credential plugins of the large clouds.
      ["AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"],
      ["CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS", "AZURE_CONFIG_DIR"],
    ].flat(),
  ],
  ["e2b", ["E2B_DOMAIN", "E2B_API_URL", "E2B_SANDBOX_URL"]],
  ["adb", ["ADB_SERVER_SOCKET", "ANDROID_ADB_SERVER_ADDRESS", "ANDROID_ADB_SERVER_PORT", "ANDROID_SERIAL"]],
  ["device", []],
]);
const FOR_EVERY_LANE = [
  "PATH",
  "NODE_EXTRA_CA_CERTS",
  "SSL_CERT_FILE",
  "SSL_CERT_DIR",
  "XDG_STATE_HOME",
  "XDG_CONFIG_HOME",
];
const FOR_S3 = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_REGION", "AWS_DEFAULT_REGION"];

const SECRETS_BY_TYPE: ReadonlyMap<string, readonly string[]> = new Map([
  ["docker", ["DOCKER_AUTH_CONFIG"]],
  ["e2b", ["E2B_API_KEY"]],
]);
const SECRETS_FOR_S3 = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
const NAME_OF_SECRET = /TOKEN|SECRET|PASSW|PASSPHRASE|API_?KEY/i;
const URL_WITH_PASSWORD = /:\/\/[^/@]*:[^/@]*@|^https?:\/\/[^/@]*@/i;

/** These hold paths, and a client starts its servers in a folder of its own. */
const PATH_VARIABLES =
  /^(KUBECONFIG|DOCKER_CONFIG|DOCKER_CERT_PATH|NODE_EXTRA_CA_CERTS|SSH_AUTH_SOCK|SSL_CERT_\w+|AWS_\w+_FILE)$/;

/** How an MCP client starts the server. */
interface ClientEntry {
  command: string;
  args: string[];
  env: Record<string, string>;
}

/**
 * The entry for a client's configuration. It names the file and the lane, so that neither the client's folder nor a
 * change of the default lane moves the server. `secrets` are the variables that the user must add.
 */
export function clientEntry(
  flags: McpFlags,
  lane: LaneInfo,
  source: LanesSource | undefined,
): { entry: ClientEntry; secrets: string[] } {
  const script = process.argv[1] ?? "";
  const args = [existsSync(script) ? realpathSync(script) : script, "mcp", ...argumentsOf(flags, lane, source)];
  const { env, secrets } = variablesOf(lane, source);
  return { entry: { command: process.execPath, args, env }, secrets };
}

function argumentsOf(flags: McpFlags, lane: LaneInfo, source: LanesSource | undefined): string[] {
  const { session, wait, copy, exclude = [], gitignore, backgroundAfter } = flags;
  const pairs = [
    ["--config", source?.path],
    ["--lane", lane.name],
    ["--session", session],
    ["--wait", wait],
    ["--copy", copy && resolve(copy)],
    ...exclude.map((glob) => ["--exclude", glob]),
    ["--background-after", backgroundAfter],
  ];
  const given = pairs.filter((pair): pair is [string, string] => pair[1] !== undefined);
  return [...given.flat(), ...(gitignore ? ["--gitignore"] : [])];
}

function variablesOf(
  { type, store }: LaneInfo,
  source: LanesSource | undefined,
): { env: Record<string, string>; secrets: string[] } {
  const usesS3 = /^s3:\/\//i.test(store ?? "");
  const ofFile = source?.variables() ?? { public: [], secret: [] };
  const needed = [
    ...FOR_EVERY_LANE,
    // A `command` lane or a third party's adapter may use any of them.
    ...(VARIABLES_BY_TYPE.get(type) ?? [...VARIABLES_BY_TYPE.values()].flat()),
    ...(usesS3 ? FOR_S3 : []),
    ...ofFile.public,
  ];
  const secret = [...(SECRETS_BY_TYPE.get(type) ?? []), ...(usesS3 ? SECRETS_FOR_S3 : []), ...ofFile.secret];
  const env: Record<string, string> = {};
  const secrets: string[] = [];
  for (const name of new Set([...needed, ...secret])) {
    const value = process.env[name];
    if (value === undefined) continue;
    if (!needed.includes(name) || NAME_OF_SECRET.test(name) || URL_WITH_PASSWORD.test(value)) secrets.push(name);
    else env[name] = PATH_VARIABLES.test(name) ? withAbsolutePaths(value) : value;
  }
  return { env, secrets };
}

function withAbsolutePaths(list: string): string {
  return list
    .split(delimiter)
    .map((path) => path && resolve(path))
    .join(delimiter);
}
