import { labDocker } from "@execenv/lab";
import Docker from "dockerode";
import { registerSandboxes } from "./sandboxes.ts";

const socketPath = () => labDocker().dockerHost.slice("unix://".length);

registerSandboxes("docker", {
  attachTo: ({ id }) => ({ container: id }),
  remove: ({ id }) => new Docker({ socketPath: socketPath() }).getContainer(id).remove({ force: true, v: true }),
  address: socketPath,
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
