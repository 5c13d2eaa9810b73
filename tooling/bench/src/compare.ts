/** Makes one call and gives its time in ms, or rejects if its result was wrong. */
export type Trial = () => Promise<number>;

export interface Schedule {
  turns: number;
  callsPerTurn: number;
}

export const QUICK_CALLS: Schedule = { turns: 20, callsPerTurn: 10 };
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

const WARM_UP_TURNS = 2;

/**
 * The medians of two trials that take turns, so that both meet the same load. A turn is several calls with no pause,
 * so that work which one side puts off until after a call delays its own next call.
 */
export async function compare(ours: Trial, peer: Trial, schedule: Schedule): Promise<{ ours: number; peer: number }> {
  const us = { run: ours, times: [] as number[] };
  const them = { run: peer, times: [] as number[] };
  for (let turn = -WARM_UP_TURNS; turn < schedule.turns; turn++) {
    for (const { run, times } of [us, them]) {
      for (let call = 0; call < schedule.callsPerTurn; call++) {
        const elapsed = await run();
        if (turn >= 0) times.push(elapsed);
      }
    }
  }
  return { ours: median(us.times), peer: median(them.times) };
}

export function median(values: number[]): number {
  const middle = values.toSorted((a, b) => a - b).slice((values.length - 1) >> 1, (values.length >> 1) + 1);
  return middle.reduce((sum, value) => sum + value) / middle.length;
}
