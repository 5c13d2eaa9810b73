/** Keeps the part of a long line around its first match. The line arrives in pieces, and memory use is bounded. */
export class Excerpt {
  /** The index of `text` in the line. It is 0 if the match ends within the first `maxLength` characters. */
  offset = 0;
  /** May be longer than `maxLength`: the caller truncates it. */
  text = "";
  readonly #maxLength: number;
  #hasMatch = false;

  constructor(maxLength: number) {
    this.#maxLength = maxLength;
  }

  /** `matchEnd` is the index in `piece` at which the first match ends, if it ends there. */
  add(piece: string, matchEnd: number | undefined): void {
    if (this.#hasMatch) {
      if (this.text.length <= this.#maxLength) this.text += piece;
      return;
    }
    const end = this.text.length + (matchEnd ?? piece.length);
    this.#hasMatch = matchEnd !== undefined;
    this.text += piece;
    if (this.offset + end <= this.#maxLength) return;
    // We know only where the match ends, so two thirds of the excerpt go to the text before that point.
    let cut = Math.max(end - Math.ceil((this.#maxLength * 2) / 3), 0);
    if (/[\udc00-\udfff]/.test(this.text.charAt(cut))) cut++;
    this.offset += cut;
    this.text = this.text.slice(cut);
  }
}
