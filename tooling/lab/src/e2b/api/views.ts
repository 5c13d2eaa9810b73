import type { Sandbox } from "./sandbox.ts";

function identity({ id, template }: Sandbox): object {
  const { alias, envdVersion } = template;
  return { sandboxID: id, templateID: template.id, alias, clientID: "lab", envdVersion };
}

/** The domain is one that can never resolve. */
function envdAccess(sandbox: Sandbox): object {
  return { envdAccessToken: sandbox.envd.accessToken, domain: "e2b.invalid" };
}

/** The answer to creating and connecting. */
export function accessView(sandbox: Sandbox): object {
  return { ...identity(sandbox), ...envdAccess(sandbox), trafficAccessToken: sandbox.trafficAccessToken };
}

export function listView(sandbox: Sandbox): object {
  return {
    ...identity(sandbox),
    state: sandbox.state,
    startedAt: new Date(sandbox.startedAt).toISOString(),
    endAt: new Date(sandbox.endAt).toISOString(),
    metadata: sandbox.order.metadata,
    cpuCount: 2,
    memoryMB: 512,
    diskSizeMB: 10_240,
  };
}

export function detailView(sandbox: Sandbox): object {
  const { allow_internet_access: allowInternetAccess, network, autoPause } = sandbox.order;
  const lifecycle = { onTimeout: autoPause ? "pause" : "kill", autoResume: false };
  return { ...listView(sandbox), ...envdAccess(sandbox), allowInternetAccess, network, lifecycle };
}
