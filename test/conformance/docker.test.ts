import { docker, dockerSocket } from "../clients.ts";
import { registerSandboxes } from "./sandboxes.ts";

registerSandboxes("docker", {
  attachTo: ({ id }) => ({ container: id }),
  remove: ({ id }) => docker().getContainer(id).remove({ force: true, v: true }),
  address: dockerSocket,
  via: (port) => ({ dockerHost: `tcp://127.0.0.1:${port}` }),
  canSuspend: true,
  lockedDown: {
    readOnlyRoot: true,
    mounts: [
      { type: "tmpfs", target: "/workspace", noexec: true },
      { type: "tmpfs", target: "/tmp", noexec: true },
      { type: "tmpfs", target: "/small", size: "1Mi" },
    ],
  },
});
