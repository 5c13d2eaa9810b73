import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { resolveEndpoint } from "../src/config/endpoint.ts";
import { describeLocalUser } from "../src/config/local-user.ts";
import { inHome, isolateEachTest, never, write } from "./fixtures.ts";

vi.mock("node:dns/promises", () => ({
  lookup: async (name) => (name === "web.b.test." ? { address: "127.0.0.1" } : Promise.reject(new Error("ENOTFOUND"))),
}));

isolateEachTest({ needsServer: false });

function resolve(options, abortSignal = never) {
  return resolveEndpoint(options, { ...describeLocalUser(), systemDir: inHome("etc") }, abortSignal);
}

function resolveWith(lines, host = "web", options = {}) {
  return resolve({ host, configFile: write("config", ...lines), ...options });
}

/** What the real client makes of the same file. */
function bySsh(configFile, host) {
  const env = { PATH: process.env.PATH, HOME: inHome(), SHELL: "/bin/sh", KEYS: "/keys" };
  const lines = execFileSync("ssh", ["-T", "-G", "-F", configFile, host], { env, encoding: "utf8" }).split("\n");
  const all = (name) => lines.filter((line) => line.startsWith(`${name} `)).map((line) => line.slice(name.length + 1));
  const one = (name) => all(name)[0];
  return {
    hostname: one("hostname"),
    port: Number(one("port")),
    username: one("user"),
    identityFiles: all("identityfile").filter((path) => !path.startsWith("~/.ssh/id_")),
    identitiesOnly: one("identitiesonly") === "yes",
    agent: one("identityagent"),
    knownHosts: one("userknownhostsfile"),
    hostKeyAlias: one("hostkeyalias"),
    acceptNew: ["false", "accept-new"].includes(one("stricthostkeychecking")),
    keepAliveMs: Number(one("serveraliveinterval")) * 1000 || 15_000,
    keepAliveCount: Number(one("serveralivecountmax")),
    command: one("proxycommand"),
    jumps: one("proxyjump"),
    variables: all("setenv").sort(),
  };
}

function asSshPrints({ hostname, port, username, login, hostKeys, via, variables, keepAliveMs, keepAliveCount }) {
  const jumpsOf = ({ jump }) => (jump ? [...jumpsOf(jump.via), jump.alias] : []);
  return {
    hostname,
    port,
    username,
    identityFiles: login.identityFiles.filter(({ origin }) => origin === "config").map(({ path }) => path),
    identitiesOnly: login.identitiesOnly,
    agent: login.agent,
    knownHosts: hostKeys.userFiles.join(" "),
    hostKeyAlias: hostKeys.nameWithoutPort === hostname ? undefined : hostKeys.name,
    acceptNew: hostKeys.acceptNew,
    keepAliveMs,
    keepAliveCount,
    command: via.command,
    jumps: jumpsOf(via).join(",") || undefined,
    variables: Object.entries(variables)
      .map((pair) => pair.join("="))
      .sort(),
  };
}

const HOSTS = ["web", "WEB", "web1", "db.prod", "admin@db.test", "ssh://git@web:2200", "10.0.0.7", "::1", "web:blue"];

const FIXTURES = {
  "the first value wins": ["Port 1", "Host web", "Port 2", "User a", "Host *", "User b", "ServerAliveInterval 1m30s"],
  "patterns and negation": ["Host web? db.* !*.prod", "Port 2", "Host !web", "User never", "Host 10.*.7 w*b", "User w"],
  "a comma in Host is a plain character": ["Host web,web1", "Port 2"],
  "separators, case and CRLF": ["HOST=web\r", "\tpOrT = 2\r", " user\t=a \r", "\r", "# Port 3", "IdentitiesOnly=TRUE"],
  "quotes, escapes and comments": [
    "Host \"web\" 'web1' # db.prod",
    'User "a b" # c',
    "IdentityFile /k/a\\ b",
    "IdentityFile /k/c#d",
    "IdentityFile '/k/e\"f'",
    'IdentityFile /k/"g h"i\\\\j\\k',
  ],
  "identities add up": ["IdentityFile /k/1", "Host web", "IdentityFile /k/2", "Host *", "IdentityFile /k/1"],
  "HostName with %h, in lower case": ["Host w* W*", "HostName %h.Example.TEST", "Host web.example.test", "Port 2"],
  "tokens and variables": [
    "Host w*",
    "HostName real",
    "HostKeyAlias Other",
    "Host *",
    "UserKnownHostsFile /k/%h-%n-%p-%r-%u-%i-%k-%l-%L-%%h ${KEYS}/%C",
    "IdentityAgent ${KEYS}/%r.sock",
  ],
  "Match host sees HostName, and originalhost the alias": [
    "Host web",
    "HostName real.test",
    "Match host *.TEST,!db.*",
    "Port 2",
    "Match originalhost web",
    "User a",
    "Match all",
    "ServerAliveCountMax 7",
  ],
  "Match user, localuser and negation": [
    "Host web1",
    "User admin",
    "Match user admin,git !host web",
    "Port 2",
    "Match !localuser nobody-here host=db.*",
    "StrictHostKeyChecking accept-new",
  ],
  "Match exec": ['Match host w* exec "test %h = web1"', "Port 2", 'Match !exec "exit 3" exec true', "User a"],
  "Match final reads the file again for the real name": [
    "Host web",
    "HostName real",
    "Host real",
    "Port 2",
    "Match final host real",
    "User a",
    "Match canonical",
    "IdentitiesOnly yes",
  ],
  "Match canonical alone never holds": ["Match canonical all", "Port 2"],
  "the first of ProxyJump and ProxyCommand wins": [
    "Host web",
    "ProxyJump j1,j2 # note",
    "Host web1",
    "ProxyCommand none",
    "Host db.test",
    "ProxyCommand false",
    "Host db.prod",
    "ProxyJump none",
    "Host w* db.*",
    "ProxyCommand = sh -c 'a  \"b\" ${C}' # stays",
    "ProxyJump j3",
  ],
  "SetEnv and StrictHostKeyChecking": ['SetEnv A=1 "B=2 3" A=4', "Host web", "StrictHostKeyChecking no"],
  "Include with globs, inside and outside blocks": [
    "Host web1",
    "Include HOME/conf.d/only-web1",
    "User after-include",
    "Host *",
    "Include HOME/conf.*/[0-9]?-*.conf HOME/missing HOME/conf.d/*[!f1]",
    "ServerAliveCountMax 9",
  ],
};

describe("the configuration resolves as in ssh -G", () => {
  test.for(Object.entries(FIXTURES))("%s", async ([, lines], context) => {
    if (process.env.CI !== "true" && spawnSync("ssh", ["-V"]).error) context.skip("Install OpenSSH's client.");
    vi.stubEnv("KEYS", "/keys");
    write("conf.d/only-web1", "Port 11", "Host other", "Port 12");
    write("conf.d/20-b.conf", "Port 20", "IdentityFile /k/20", "Host nothing");
    write("conf.d/10-a.conf", "Host web db.*", "Port 10", `Include ${inHome("nested")}`);
    write("conf.d/xx-c.conf", "User not-included");
    write("conf.d/.hidden", "User not-included");
    write("conf.d/last", "IdentityFile /k/last");
    write("nested", "IdentityFile /k/nested");
    const fixture = [...lines.map((line) => line.replaceAll("HOME", inHome())), "Match all", "UserKnownHostsFile /k/h"];
    const configFile = write("config", ...fixture);
    for (const host of HOSTS) {
      expect(asSshPrints(await resolve({ host, configFile })), host).toEqual(bySsh(configFile, host));
    }
  });
});

test("the user's file comes before the system's, and each anchors its own includes", async () => {
  write(".ssh/config", "Include more", "Include ~/elsewhere");
  write(".ssh/more", "Port 2");
  write("elsewhere", "IdentityFile ~/%h.key");
  write("etc/ssh_config", "Include more");
  write("etc/more", "Port 3", "User system");
  const endpoint = await resolve({ host: "web" });
  expect(endpoint).toMatchObject({ port: 2, username: "system" });
  expect(endpoint.login.identityFiles).toEqual([{ path: inHome("web.key"), origin: "config" }]);
  expect(endpoint.hostKeys.userFiles[0]).toBe(inHome(".ssh/known_hosts"));
  expect(endpoint.hostKeys.systemFiles[0]).toBe(inHome("etc/ssh_known_hosts"));
  expect(await resolve({ host: "web", configFile: false })).toMatchObject({ port: 22 });
  expect(await resolve({ host: "web", configFile: write("other", "User o") })).toMatchObject({ port: 22 });
});

test("a relative HOME is ignored", () => {
  vi.stubEnv("HOME", "relative");
  expect(describeLocalUser().home ?? "/").toMatch(/^\//);
});

test("options win over the host's own user and port, and those over the file", async () => {
  const lines = ["Port 1", "User file", "ServerAliveInterval 9", "StrictHostKeyChecking no"];
  expect(await resolveWith(lines, "a@[::1]:2")).toMatchObject({ hostname: "::1", username: "a", port: 2 });
  const options = { username: "b", port: 3, keepAliveMs: 5, acceptNewHostKey: false };
  const expected = { username: "b", port: 3, keepAliveMs: 5, hostKeys: { acceptNew: false } };
  expect(await resolveWith(lines, "a@web:2", options)).toMatchObject(expected);
});

test("a jump host has its own configuration, and gets neither the password nor the pins", async () => {
  const lines = ["Host web", "ProxyJump j1,u@j2:2", "Host j1", "ProxyCommand nc %h %p", "Host j2", "ProxyJump ignored"];
  const { via } = await resolveWith(lines, "web", { password: "secret", hostKeyFingerprint: "SHA256:x" });
  expect(via.jump).toMatchObject({
    username: "u",
    port: 2,
    login: { password: undefined },
    hostKeys: { pinnedFingerprints: [] },
  });
  expect(via.jump.via.jump).toMatchObject({ alias: "j1", via: { command: "nc j1 22" } });
});

test("CanonicalizeHostname takes the first domain that resolves, and reads the file again", async () => {
  const lines = ["CanonicalizeHostname yes", "CanonicalDomains a.test b.test", "Host *.b.test", "Port 2"];
  expect(await resolveWith(lines)).toMatchObject({ hostname: "web.b.test", port: 2 });
  expect(await resolveWith(lines, "db")).toMatchObject({ hostname: "db", port: 22 });
  await expect(resolveWith(["CanonicalizeFallbackLocal no", ...lines], "db")).rejects.toThrow(/CanonicalDomains/);
});

test("keywords and criteria of newer clients work or are passed over", async () => {
  const lines = ["UseKeychain yes", "constructor x", "Tag a", "Match tagged a localnetwork 127.0.0.0/8", "Port 2"];
  expect(await resolveWith(lines)).toMatchObject({ port: 2 });
  expect(await resolveWith(["Match localnetwork 203.0.113.9", "Port 2"])).toMatchObject({ port: 22 });
});

test("Match exec does not run after a criterion that fails", async () => {
  await resolveWith([`Match host other exec "touch ${inHome("ran")}"`]);
  expect(existsSync(inHome("ran"))).toBe(false);
});

test("an abort ends a Match exec that hangs", async () => {
  const controller = new AbortController();
  const configFile = write("config", `Match exec "echo $$ >${inHome("p")}; mv ~/p ~/pid; exec sleep 60"`);
  const resolving = resolve({ host: "web", configFile }, controller.signal);
  await expect.poll(() => existsSync(inHome("pid")), { timeout: 20_000 }).toBe(true);
  controller.abort();
  await expect(resolving).rejects.toMatchObject({ code: "aborted" });
  const pid = Number(readFileSync(inHome("pid"), "utf8"));
  await vi.waitFor(() => expect(() => process.kill(pid, 0)).toThrow(/ESRCH/), { timeout: 20_000 });
});

test.for(["$(id)", "`id`", "a;b", "a b", "a'b", "-oProxyCommand", "*"])(
  "the user name %s is not put into a shell command",
  async (username) => {
    for (const line of ["ProxyCommand nc %r", 'Match exec "true %r"']) {
      await expect(resolveWith([line], "web", { username })).rejects.toThrow(/line 1: %r would put/);
    }
    expect(await resolveWith(["ProxyCommand nc %h"], "web", { username })).toMatchObject({ username });
  },
);

test.for([
  ["Port http", /line 2: port must be a number/],
  ['User "secret', /line 2: a quote is not closed/],
  ["secret", /line 2: a keyword has no value/],
  ["IdentitiesOnly perhaps", /line 2: identitiesonly must be yes or no/],
  ["ServerAliveInterval soon", /line 2: serveraliveinterval must be a time/],
  ["IdentityFile ${NOT_SET_ANYWHERE}/k", /line 2: \$\{NOT_SET_ANYWHERE\} has no value/],
  ["IdentityFile /k/%z", /line 2: %z has no value/],
  ["Match host", /line 2: Match "host" needs an argument/],
  ["Match moon full", /line 2: Match "moon" is not supported/],
  ["Include ~/config", /line 2: files include each other/],
  ["ProxyJump web", /line 2: ProxyJump forms a loop at web/],
  ["ProxyJump a:0", /line 2: ProxyJump must list/],
])("the line %s is an error that names its place", async ([line, message]) => {
  const error = await resolveWith(["Host *", line]).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "connect_failed", reason: "ssh_config", retryable: false });
  expect(error.message).toMatch(message);
  expect(error.message).not.toContain("secret");
});

test("a configFile that is missing is an error, and so is a default one that anyone can write", async () => {
  await expect(resolve({ host: "web", configFile: "~/missing" })).rejects.toThrow(inHome("missing"));
  chmodSync(write(".ssh/config", "Port 2"), 0o666);
  await expect(resolve({ host: "web" })).rejects.toThrow(/Another user can change/);
});

test.for(["ProxyUseFdpass yes", "RevokedHostKeys /k/revoked", "BindInterface lo"])(
  "%s is refused with the route through the ssh program",
  async (line) => {
    const error = await resolveWith([line, "ProxyCommand nc"]).catch((thrown) => thrown);
    expect(error.code).toBe("not_supported");
    expect(error.message).toContain(line.split(" ")[0]);
    expect(error.message).toContain(`createCommandEnv({ argv: ["ssh", "-F", "${inHome("config")}", "web"] })`);
  },
);
