import { checkOptions, type Rule, type Rules, rules } from "@execenv/core/adapter";
import { settle } from "./errors.ts";
import type { Device, DeviceList, HubApi, HubResult, Invite } from "./hub/types.ts";
import { post } from "./protocol/post.ts";
import { checkInvite, deviceIdRule, hubUrlRule, nameRule, parse, routeOf, shape, tokenRule } from "./rules.ts";

/** Options of {@link remoteHub}. */
export interface RemoteHubOptions {
  /** The hub's URL, with the path at which it is attached. */
  hub: string;
  /** One of the hub's `clients`. */
  token: string;
}

const optionRules: Rules<RemoteHubOptions> = { hub: hubUrlRule, token: tokenRule };

export const deviceRule: Rule = shape<Device>({
  id: deviceIdRule,
  name: nameRule,
  owner: nameRule,
  workspaceRoot: rules.string,
  enrolledAt: nameRule,
  status: nameRule,
});
const listRule = shape<DeviceList>({ devices: rules.listOf(deviceRule), damaged: rules.listOf(rules.string) });
const inviteRule = shape<Invite>({ code: nameRule, expiresAt: nameRule });

/** The operations of a hub in another process. It does no I/O until one is called. Bad options throw a `ConfigError`. */
export function remoteHub(options: RemoteHubOptions): HubApi {
  checkOptions("remoteHub", options, optionRules, ["hub", "token"]);
  const { hub, token } = options;
  const ask = (route: string, body?: object): Promise<unknown> => post(routeOf(hub, `v1/${route}`), token, body);
  const tell = (route: string, body: object): HubResult<void> => settle(() => ask(route, body).then(() => {}));
  return {
    invite: (request) =>
      settle(async () => {
        checkInvite(request);
        return parse(await ask("invite", request), inviteRule);
      }),
    listDevices: () => settle(async () => parse(await ask("list"), listRule)),
    revoke: (deviceId) => tell("revoke", { deviceId }),
    bind: (rootSessionId, deviceId) => tell("bind", { rootSessionId, deviceId }),
    unbind: (rootSessionId) => tell("unbind", { rootSessionId }),
  };
}
