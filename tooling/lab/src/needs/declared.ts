/**
 * Lists the back ends that the current test file has declared. It is set only in a test run. Each test file has its own
 * process, and the processes that a test starts inherit the list.
 */
const DECLARED = "EXECENV_LAB_DECLARED";

/** Makes the test processes that start from now on declare each back end before they use it. */
export function requireDeclarations(): void {
  process.env[DECLARED] = "";
}

export function isTestRun(): boolean {
  return DECLARED in process.env;
}

export function isDeclared(backEnd: string): boolean {
  return process.env[DECLARED]?.split(" ").includes(backEnd) ?? true;
}

export function declare(backEnd: string): void {
  if (!isDeclared(backEnd)) process.env[DECLARED] += ` ${backEnd}`;
}

export function undeclaredError(need: string): Error {
  return new Error(`This test uses the lab's ${need} without declaring it. First call: needs(context, "${need}")`);
}
