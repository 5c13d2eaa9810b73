/** Makes one call and gives its time in ms, or rejects if its result was wrong. */
export type Trial = () => Promise<number>;

export interface Schedule {
  turns: number;
  callsPerTurn: number;
  /** Turns before those, whose times are dropped. By default, two. */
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

/** The medians of two trials that take turns. */
export async function compare(ours: Trial, peer: Trial, schedule: Schedule): Promise<{ ours: number; peer: number }> {
  const [ourTimes = [], peerTimes = []] = await takeTurns([ours, peer], schedule);
  return { ours: median(ourTimes), peer: median(peerTimes) };
}

/** The least value that 99 in 100 do not exceed. */
export function percentile99(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * 99) / 100) - 1] ?? Number.NaN;
}

export function median(values: number[]): number {
  const middle = values.toSorted((a, b) => a - b).slice((values.length - 1) >> 1, (values.length >> 1) + 1);
  return middle.reduce((sum, value) => sum + value) / middle.length;
}
