/** Makes one call and gives its time in ms, or rejects if its result was wrong. */
export type Trial = () => Promise<number>;

export interface Schedule {
  turns: number;
  callsPerTurn: number;
  /** Extra turns at the start, whose times are discarded. The default is 2. */
  warmUpTurns?: number;
}

export const DELAYED_CALLS: Schedule = { turns: 8, callsPerTurn: 5 };
export const LONG_CALLS: Schedule = { turns: 9, callsPerTurn: 1 };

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
 * The times of trials that take turns, so that all meet the same load. A turn is several calls with no pause, so that
 * work which one side puts off until after a call delays its own next call.
 */
export async function takeTurns(
  trials: Trial[],
  { turns, callsPerTurn, warmUpTurns = 2 }: Schedule,
): Promise<number[][]> {
  const sides = trials.map((run) => ({ run, times: [] as number[] }));
  for (let turn = 0; turn < warmUpTurns + turns; turn++) {
    for (const { run, times } of sides) {
      for (let call = 0; call < callsPerTurn; call++) times.push(await run());
    }
  }
  return sides.map(({ times }) => times.slice(warmUpTurns * callsPerTurn));
}

/** Runs two trials alternately, and returns the median time of each. */
export async function compare(ours: Trial, peer: Trial, schedule: Schedule): Promise<{ ours: number; peer: number }> {
  const [ourTimes = [], peerTimes = []] = await takeTurns([ours, peer], schedule);
  return { ours: median(ourTimes), peer: median(peerTimes) };
}

export function percentile99(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * 99) / 100) - 1] ?? Number.NaN;
}

export function median(values: number[]): number {
  const middle = values.toSorted((a, b) => a - b).slice((values.length - 1) >> 1, (values.length >> 1) + 1);
  return middle.reduce((sum, value) => sum + value) / middle.length;
}
