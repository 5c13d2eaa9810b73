import type { Logger } from "../contract/common-options.ts";

/** Wraps the user's logger, if any, in one that has every level and never throws. */
export function completeLogger(logger: Logger | undefined): Required<Logger> {
  const level =
    (name: keyof Logger) =>
    (message: string): void => {
      try {
        logger?.[name]?.(message);
      } catch {
        // There is nowhere to report a broken logger, and it must not stop a clean-up.
      }
    };
  return { debug: level("debug"), info: level("info"), warn: level("warn"), error: level("error") };
}
