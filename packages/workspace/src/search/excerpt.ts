/** The part of one line around its first match, gathered from the line's pieces in flat memory. */
export class Excerpt {
  /** Where `text` starts in the line. It is 0 if the match ends within the length. */
  offset = 0;
  /** It may be longer than the length. */
  text = "";
  readonly #length: number;
  #hasMatch = false;

  constructor(length: number) {
    this.#length = length;
  }

  /** `matchEnd` is where in this piece the first match ends, if it does. */
  add(piece: string, matchEnd: number | undefined): void {
    if (this.#hasMatch) {
      if (this.text.length <= this.#length) this.text += piece;
      return;
    }
    const end = this.text.length + (matchEnd ?? piece.length);
    this.#hasMatch = matchEnd !== undefined;
    this.text += piece;
    if (this.offset + end <= this.#length) return;
    // Only a match's end is known, so most of the room goes to what comes before that.
    let cut = Math.max(end - Math.ceil((this.#length * 2) / 3), 0);
    if (/[\udc00-\udfff]/.test(this.text.charAt(cut))) cut++;
    this.offset += cut;
    this.text = this.text.slice(cut);
  }
}
