/** Whether a system call failed with one of these codes. */
export function failedWith(thrown: unknown, ...codes: string[]): boolean {
  return codes.includes((thrown as NodeJS.ErrnoException | undefined)?.code ?? "");
}

/** Returns the result of `call`, or `undefined` if it fails with one of these error codes. */
export function ignoreErrors<T>(call: Promise<T>, ...codes: string[]): Promise<T | undefined> {
  return call.catch((thrown: unknown) => {
    if (failedWith(thrown, ...codes)) return undefined;
    throw thrown;
  });
}
