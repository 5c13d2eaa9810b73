import type { Sandbox } from "./sandbox.ts";

function identity({ id, template }: Sandbox): object {
  const { alias, envdVersion } = template;
  return { sandboxID: id, templateID: template.id, alias, clientID: "lab", envdVersion };
}

/** The response fields that lead a client to envd. The domain never resolves, so no request leaves the machine. */
function envdAccess(sandbox: Sandbox): object {
  return { envdAccessToken: sandbox.envd.accessToken, domain: "e2b.invalid" };
}

/** The response body for creating a sandbox and for connecting to one. */
export function accessView(sandbox: Sandbox): object {
  return { ...identity(sandbox), ...envdAccess(sandbox), trafficAccessToken: sandbox.trafficAccessToken };
}

export function listView(sandbox: Sandbox): object {
  return {
    ...identity(sandbox),
    state: sandbox.state,
    startedAt: new Date(sandbox.startedAt).toISOString(),
    endAt: new Date(sandbox.endAt).toISOString(),
    metadata: sandbox.creation.metadata,
    cpuCount: 2,
    memoryMB: 512,
    diskSizeMB: 10_240,
  };
}

export function detailView(sandbox: Sandbox): object {
  const { allow_internet_access: allowInternetAccess, network, autoPause } = sandbox.creation;
  const lifecycle = { onTimeout: autoPause ? "pause" : "kill", autoResume: false };
  return { ...listView(sandbox), ...envdAccess(sandbox), allowInternetAccess, network, lifecycle };
}
