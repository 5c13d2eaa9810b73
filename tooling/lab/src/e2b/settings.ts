/** The limits of the account's plan. */
export interface E2bPlan {
  /** Above this rate, creating a sandbox gets 429 with `Retry-After`. E2B allows 1 or 5; the default is 1,000. */
  createsPerSecond: number;
  /** Above this count, creating and resuming get 429 without `Retry-After`. E2B allows 20 or 100; the default is 500. */
  maxSandboxes: number;
  /** How long a sandbox may run in one go. The default is an hour, as on E2B's smallest plan. */
  maxLifetimeMs: number;
}

/** The settings that the server's process reads at its start. */
export interface Settings {
  version: 1;
  apiKey: string;
  plan: E2bPlan;
  /** Whether the server records requests and lets tests inject faults. The shared server does neither. */
  tapped: boolean;
}

/** The file that holds the {@link Settings}, relative to the server's box's folder. */
export const SETTINGS_FILE = "control/settings.json";
/** The file to which the server writes its port, relative to its box's folder. */
export const PORT_FILE = "control/port";
