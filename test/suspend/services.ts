import { Sandbox } from "e2b";
import { docker, e2bAccess } from "../clients.ts";

const container = ({ id }) => docker().getContainer(id);

/** The back ends that can suspend, and their own ways to look at, pause and remove the sandbox of a handle. */
export const SERVICES = [
  {
    lane: "docker",
    need: "own-docker",
    stateOf: async (handle) => (await container(handle).inspect()).State.Status,
    pause: (handle) => container(handle).pause(),
    remove: (handle) => container(handle).remove({ force: true, v: true }),
  },
  {
    lane: "e2b",
    need: "e2b",
    stateOf: async ({ sandboxId }) => (await Sandbox.getInfo(sandboxId, e2bAccess())).state,
    pause: ({ sandboxId }) => Sandbox.pause(sandboxId, e2bAccess()),
    remove: ({ sandboxId }) => Sandbox.kill(sandboxId, e2bAccess()),
  },
];
