/**
 * Whether the target has reported a valid process identity (see shell/processes/identity.sh) with a pid above 1. A signal
 * to 0, 1 or a negative number would reach far more than one command.
 */
export function isSafeToSignal(identity: string | undefined): identity is string {
  return /^([2-9]|[1-9]\d{1,8})(@p?\d{1,20})?$/.test(identity ?? "");
}

/** ksh93 reports death by signal n as 256 + n, where other shells report 128 + n. */
export function exitCodeOf(status: number): number {
  return status > 256 ? status - 128 : status;
}
