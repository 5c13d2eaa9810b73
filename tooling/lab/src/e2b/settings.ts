/** The limits of the account's plan. */
export interface E2bPlan {
  /** Beyond it, creating gets 429 with `Retry-After`. E2B allows 1 or 5; the default is 1,000. */
  createsPerSecond: number;
  /** Beyond it, creating and resuming get 429 without `Retry-After`. E2B allows 20 or 100; the default is 500. */
  maxSandboxes: number;
  /** How long a sandbox may run in one go. The default is an hour, as on E2B's smallest plan. */
  maxLifetimeMs: number;
}

/** What the server's process is started with. */
export interface Settings {
  version: 1;
  apiKey: string;
  plan: E2bPlan;
  /** Whether it keeps a list of requests and takes faults. The shared server does neither. */
  tapped: boolean;
}

/** In the server's folder. */
export const SETTINGS_FILE = "control/settings.json";
/** In the server's folder. It holds the port. */
export const PORT_FILE = "control/port";
