const SAVED = "EXECENV_LAB_EXTRA_CA_CERTS";

/**
 * Keeps `NODE_EXTRA_CA_CERTS` from the processes that start from now on. With it, Node 20 parses its certificates at every
 * start, which takes about 50 ms of CPU. A test run starts Node over a thousand times, and only npm needs them.
 */
export function hideExtraCertificates(): void {
  if (process.env.NODE_EXTRA_CA_CERTS === undefined) return;
  process.env[SAVED] = process.env.NODE_EXTRA_CA_CERTS;
  delete process.env.NODE_EXTRA_CA_CERTS;
}

/** The variables that npm needs in a test to trust the same registry as it does outside the test. */
export function extraCertificates(): Record<string, string> {
  return process.env[SAVED] === undefined ? {} : { NODE_EXTRA_CA_CERTS: process.env[SAVED] };
}
