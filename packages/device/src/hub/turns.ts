/** Work on one key takes turns. Work on different keys does not. */
export class Turns {
  readonly #last: Map<string, Promise<unknown>> = new Map();

  take<T>(key: string, work: () => Promise<T>): Promise<T> {
    const result = (this.#last.get(key) ?? Promise.resolve()).then(work);
    const forget = (): void => {
      if (this.#last.get(key) === over) this.#last.delete(key);
    };
    const over: Promise<void> = result.then(forget, forget);
    this.#last.set(key, over);
    return result;
  }
}
