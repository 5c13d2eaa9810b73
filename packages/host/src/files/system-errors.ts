/** Whether a system call failed with one of these codes. */
export function failedWith(thrown: unknown, ...codes: string[]): boolean {
  return codes.includes((thrown as NodeJS.ErrnoException | undefined)?.code ?? "");
}

/** What `call` gives, or `undefined` if it fails with one of these codes. */
export function tolerating<T>(call: Promise<T>, ...codes: string[]): Promise<T | undefined> {
  return call.catch((thrown: unknown) => {
    if (failedWith(thrown, ...codes)) return undefined;
    throw thrown;
  });
}
