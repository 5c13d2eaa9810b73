// All of this works on bytes, as Latin-1 strings, so that what is not UTF-8 passes through unchanged.

/** Where `wanted` is in `text`. Matches that overlap count, since they make an edit ambiguous. */
function placesOf(text: string, wanted: string): number[] {
  const places: number[] = [];
  for (let at = text.indexOf(wanted); at >= 0; at = text.indexOf(wanted, at + 1)) places.push(at);
  return places;
}

/** A file as a model sees it, with `\n` for each `\r\n`. */
export class Text {
  readonly #bytes: string;
  readonly #seen: string;
  readonly #isExact: boolean;
  /** Where in `#seen` a `\n` stands for `\r\n`. */
  readonly #folded: number[];

  /** With `isExact`, line ends are bytes like any other. */
  constructor(bytes: Uint8Array, isExact: boolean) {
    this.#bytes = Buffer.from(bytes).toString("latin1");
    this.#isExact = isExact;
    this.#folded = isExact ? [] : placesOf(this.#bytes, "\r\n").map((at, before) => at - before);
    this.#seen = isExact ? this.#bytes : this.#bytes.replaceAll("\r\n", "\n");
  }

  find(text: string): number[] {
    return placesOf(this.#seen, this.#encode(text));
  }

  lineAt(place: number): number {
    return placesOf(this.#seen.slice(0, place), "\n").length + 1;
  }

  /** Only what differs between the two texts is touched. New lines end as those around them do. */
  replace(places: readonly number[], oldText: string, newText: string): { bytes: Uint8Array; count: number } {
    const [before, after] = [this.#encode(oldText), this.#encode(newText)];
    const shorter = Math.min(before.length, after.length);
    let [head, tail] = [0, 0];
    while (head < shorter && before[head] === after[head]) head++;
    while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;

    const parts: string[] = [];
    let [copied, free] = [0, 0];
    for (const place of places) {
      if (place < free) continue;
      free = place + before.length;
      const [start, end] = [this.#offsetOf(place + head), this.#offsetOf(free - tail)];
      parts.push(
        this.#bytes.slice(copied, start),
        this.#withLineEnds(after.slice(head, after.length - tail), start, end),
      );
      copied = end;
    }
    return { bytes: Buffer.from(parts.join("") + this.#bytes.slice(copied), "latin1"), count: parts.length / 2 };
  }

  #encode(text: string): string {
    const bytes = Buffer.from(text).toString("latin1");
    return this.#isExact ? bytes : bytes.replaceAll("\r\n", "\n");
  }

  #offsetOf(place: number): number {
    let [low, high] = [0, this.#folded.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.#folded[middle] as number) < place) low = middle + 1;
      else high = middle;
    }
    return place + low;
  }

  #withLineEnds(text: string, start: number, end: number): string {
    if (this.#folded.length === 0 || !text.includes("\n")) return text;
    const replaced = this.#bytes.slice(start, end).match(/\r?\n/g) ?? [];
    const next = this.#bytes.indexOf("\n", start);
    const nearest = this.#bytes[(next < 0 ? this.#bytes.lastIndexOf("\n") : next) - 1] === "\r" ? "\r\n" : "\n";
    let count = 0;
    return text.replaceAll("\n", () => replaced[count++] ?? nearest);
  }
}
