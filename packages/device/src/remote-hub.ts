import { checkOptions, type OptionsOf, required } from "@execenv/core/adapter";
import { toResult } from "@execenv/core/internal";
import type { HubApi } from "./hub/types.ts";
import { post } from "./protocol/http.ts";
import { deviceListRule, inviteRequestRules, inviteRule } from "./protocol/hub-api.ts";
import { checkDeviceId, checkRoot, endpointUrl, hubUrlRule, parse, tokenRule } from "./rules.ts";

const remoteHubOptionRules = {
  /** The hub's URL, including the path at which it is attached. */
  hub: required(hubUrlRule),
  /** The token of one of the hub's `clients`. */
  token: required(tokenRule),
};

/** Options of {@link remoteHub}. */
export interface RemoteHubOptions extends OptionsOf<typeof remoteHubOptionRules> {}

/** Creates an HTTP client for a hub in another process, without I/O. Invalid options throw a `ConfigError`. */
export function remoteHub(options: RemoteHubOptions): HubApi {
  checkOptions("remoteHub", options, remoteHubOptionRules);
  const { hub, token } = options;
  const call = (name: string, body?: object): Promise<unknown> => post(endpointUrl(hub, `v1/${name}`), token, body);
  // The hub validates arguments too, but its errors arrive without the explanation that the command prints.
  return {
    invite: (request) =>
      toResult(async () => {
        checkOptions("invite", request, inviteRequestRules);
        return parse(await call("invite", request), inviteRule);
      }),
    listDevices: () => toResult(async () => parse(await call("list"), deviceListRule)),
    revoke: (deviceId) =>
      toResult(async () => {
        checkDeviceId("revoke", deviceId);
        await call("revoke", { deviceId });
      }),
    bind: (rootSessionId, deviceId) =>
      toResult(async () => {
        checkDeviceId("bind", deviceId);
        checkRoot("bind", rootSessionId);
        await call("bind", { rootSessionId, deviceId });
      }),
    unbind: (rootSessionId) =>
      toResult(async () => {
        checkRoot("unbind", rootSessionId);
        await call("unbind", { rootSessionId });
      }),
  };
}
