/** Runs work when one of a fixed number of places is free, in the order of asking. */
export class Overlap {
  readonly #waiting: (() => void)[] = [];
  #nextInLine = 0;
  #free: number;

  constructor(places: number) {
    this.#free = places;
  }

  async run<T>(work: () => Promise<T>): Promise<T> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      return await work();
    } finally {
      if (this.#nextInLine < this.#waiting.length) this.#waiting[this.#nextInLine++]?.();
      else this.#free++;
    }
  }
}
