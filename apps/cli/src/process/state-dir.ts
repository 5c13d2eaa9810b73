import { userInfo } from "node:os";
import { join } from "node:path";

/** `$XDG_STATE_HOME/execenv/NAME`, by default under `~/.local/state`. Relative paths in variables are ignored. */
export function defaultStateDir(name: string): string {
  const [state, home] = [process.env.XDG_STATE_HOME, process.env.HOME].map((path) =>
    path?.startsWith("/") ? path : undefined,
  );
  return join(state ?? join(home ?? userInfo().homedir, ".local/state"), "execenv", name);
}
