import { failure, onAbort } from "@execenv/core/adapter";
import type { Call, IncomingCall, OutgoingCall } from "../protocol/call.ts";
import { agree, type EnvRequest, envRequestRule, type Placed } from "../protocol/greetings.ts";
import { serveCalls } from "../protocol/links.ts";
import { SILENT_BEATS, type Wire } from "../protocol/wire.ts";
import { nameRule, parse, shape } from "../rules.ts";
import { place } from "./placement.ts";
import type { Asker, HubState } from "./state.ts";

const callRule = shape({ method: nameRule });

/** Places an env that has come over a socket, and from then on passes its calls to its device. */
export async function admitEnv(state: HubState, asker: Asker, wire: Wire): Promise<void> {
  const hello = await wire.greeting();
  const { version, features } = agree(hello);
  const { env, placement, attempt } = parse<EnvRequest>(hello, envRequestRule);
  // Field by field, since all of this goes to the device with every call.
  const terms = { id: env.id, leaseMs: env.leaseMs, shell: env.shell };
  const route = await place(state, asker, { env: terms, placement, attempt });

  const placed: Placed = { deviceId: route.deviceId, workspaceRoot: route.workspaceRoot };
  wire.greet({ version, features: features.filter((feature) => route.features.includes(feature)), ...placed });
  // A client may stall for as long as its lease.
  wire.watch(state.keepAliveMs, Math.max(SILENT_BEATS, Math.ceil(env.leaseMs / state.keepAliveMs)));
  void wire.ended.then((reason) => route.end(reason));
  void route.ended.then(({ message }) =>
    wire.close(failure("transport_lost", `The hub has lost the way to the device. ${message}`)),
  );
  void serveCalls(wire, (call, opening) =>
    relay(call, route.open(parse<{ method: string }>(opening, callRule).method)),
  );
}

/** Each side has its own credit, so the hub holds a window of a call at most, and checks both peers' frames itself. */
async function relay(fromEnv: IncomingCall, toDevice: OutgoingCall): Promise<void> {
  onAbort(fromEnv.abortSignal, () => toDevice.cancel());
  copy(fromEnv, toDevice).catch(() => {});
  await copy(toDevice, fromEnv);
  const error = await toDevice.closed;
  if (error) throw error;
}

async function copy(source: Call, destination: Call): Promise<void> {
  for (let part = await source.read(); part; part = await source.read())
    await destination.send(part.channel, part.bytes);
  destination.end();
}
