/** Makes one call and gives its time in ms, or rejects if its result was wrong. */
export type Trial = () => Promise<number>;

export interface Schedule {
  batches: number;
  callsPerBatch: number;
  /** Extra batches at the start, whose times are discarded. The default is 2. */
  warmUpBatches?: number;
}

export const DELAYED_CALLS: Schedule = { batches: 8, callsPerBatch: 5 };
export const LONG_CALLS: Schedule = { batches: 9, callsPerBatch: 1 };

/** Only `call` is timed. `check` throws unless the result is right, so a failure cannot look fast. */
export function trial<T>(call: () => Promise<T>, check: (result: T) => unknown): Trial {
  return async () => {
    const start = performance.now();
    const result = await call();
    const elapsed = performance.now() - start;
    await check(result);
    return elapsed;
  };
}

/**
 * Runs the trials alternately, so that all meet the same load, and returns each one's times. A batch is several calls
 * with no pause, so that work which one side puts off until after a call delays its own next call.
 */
export async function alternate(
  trials: Trial[],
  { batches, callsPerBatch, warmUpBatches = 2 }: Schedule,
): Promise<number[][]> {
  const sides = trials.map((run) => ({ run, times: [] as number[] }));
  for (let batch = 0; batch < warmUpBatches + batches; batch++) {
    for (const { run, times } of sides) {
      for (let call = 0; call < callsPerBatch; call++) times.push(await run());
    }
  }
  return sides.map(({ times }) => times.slice(warmUpBatches * callsPerBatch));
}

/** Runs two trials alternately, and returns the median time of each. */
export async function compare(ours: Trial, peer: Trial, schedule: Schedule): Promise<{ ours: number; peer: number }> {
  const [ourTimes = [], peerTimes = []] = await alternate([ours, peer], schedule);
  return { ours: median(ourTimes), peer: median(peerTimes) };
}

export function percentile99(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * 99) / 100) - 1] ?? Number.NaN;
}

export function median(values: number[]): number {
  const middle = values.toSorted((a, b) => a - b).slice((values.length - 1) >> 1, (values.length >> 1) + 1);
  return middle.reduce((sum, value) => sum + value) / middle.length;
}
