import { INSIDE } from "../boxes/daemon-box.ts";
import { LOOPBACK } from "../network/loopback.ts";

/** The registries' ports on a daemon box's loopback, from which Docker and containerd pull without TLS. */
export const REGISTRY_PORTS = { public: 5000, private: 5001, faulty: 5002 } as const;

export const CREDENTIALS = { username: "lab", password: "lab-registry-secret" } as const;
const PASSWORD_BCRYPT = "$2b$04$emhLPUefU9vN23uU2AE88u1uI8BBcTYwYLP251MXDT6bXAtvWL84O";

function registry(storage: string, port: number): object {
  return {
    version: "0.1",
    storage: { filesystem: { rootdirectory: `${INSIDE}/${storage}` } },
    http: { addr: `${LOOPBACK}:${port}` },
  };
}

export const REGISTRY_CONFIG = {
  "registry.yaml": registry("registry", REGISTRY_PORTS.public),
  "private-registry.yaml": {
    ...registry("private-registry", REGISTRY_PORTS.private),
    auth: { htpasswd: { realm: "lab", path: `${INSIDE}/config/htpasswd` } },
  },
  htpasswd: `${CREDENTIALS.username}:${PASSWORD_BCRYPT}\n`,
};
