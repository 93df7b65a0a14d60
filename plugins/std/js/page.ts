// Cuts a long answer into pages, as plugins/std/internal/page does for the plugins that are written in Go.
import { decodeUTF8, encodeUTF8 } from "../../../js/web/utf8";
import { hasCalledTools } from "./tools";

const newline = 10;
/** Text is gathered up to this length before it is encoded. */
const batch = 1 << 16;

/** Takes a whole answer, and keeps only the bytes that lie in its window. */
export class Page {
  /** It has room for one byte more than the limit, which shows that there is a next page. */
  readonly #kept: Uint8Array;
  #length = 0;
  #written = 0;
  #gathered = "";

  constructor(
    readonly offset: number,
    readonly limit: number,
  ) {
    this.#kept = new Uint8Array(limit + 1);
  }

  /** Whether the answer has passed the window, so that the rest need not be computed. */
  get full(): boolean {
    return this.#written + this.#gathered.length > this.offset + this.limit;
  }

  print(text: string): void {
    this.#gathered += text;
    if (this.#gathered.length >= batch) this.#encode();
  }

  #encode(): void {
    const bytes = encodeUTF8(this.#gathered);
    const skipped = this.offset > this.#written ? this.offset - this.#written : 0;
    const wanted = bytes.subarray(skipped, skipped + this.#kept.length - this.#length);
    this.#kept.set(wanted, this.#length);
    this.#length += wanted.length;
    this.#written += bytes.length;
    this.#gathered = "";
  }

  /** Returns the result of the call. After a failure, the result includes the page so far. */
  end(failure: string | undefined): { text: string; isError: boolean } {
    this.#encode();
    if (this.#length > 0) {
      const before = failure === undefined ? "" : `${failure}\nThe output before that:\n`;
      return { text: before + this.#text(), isError: failure !== undefined };
    }
    if (failure !== undefined) return { text: failure, isError: true };
    if (this.#written === 0) return { text: "undefined", isError: false };
    return { text: `offset ${this.offset} is past the end: the answer has ${this.#written} bytes`, isError: true };
  }

  #text(): string {
    const { limit } = this;
    if (this.#length <= limit) return decodeUTF8(this.#kept.subarray(0, this.#length));
    let end = this.#kept.lastIndexOf(newline, limit - 1) + 1;
    if (end < limit >> 1) {
      for (end = limit; (this.#kept[end] & 0xc0) === 0x80; ) end--; // The cut falls between two characters.
    }
    const next = this.offset + end;
    const advice = hasCalledTools()
      ? "Running the script again would repeat its calls of tools. If those only read, print less."
      : `For more, call again with offset=${next}.`;
    return `${decodeUTF8(this.#kept.subarray(0, end))}\n[Cut at byte ${next}. ${advice}]`;
  }
}
