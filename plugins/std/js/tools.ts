// The global `tools`, with which a script calls halter's other tools if the plugin was granted that.
import { start } from "../../../js/core/native";
import { declarationOf, type Tool } from "./types";

interface Result {
  content: { type: string; text?: string }[];
  structuredContent?: unknown;
  isError?: boolean;
  _meta?: { "halter/next"?: object };
}

// The script may replace any global.
const json = { parse: JSON.parse, stringify: JSON.stringify, raw: (JSON as unknown as { rawJSON(text: string): object }).rawJSON };

/** An integer that a number cannot hold exactly, such as a 64-bit id, becomes a BigInt. */
function parse<T>(text: string): T {
  if (!/\d{16}/.test(text)) return json.parse(text);
  return json.parse(text, (_, value: unknown, context?: { source: string }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "")
      ? BigInt(context?.source ?? 0)
      : value,
  );
}

function stringify(value: unknown): string {
  return json.stringify(value, (_, item: unknown) => (typeof item === "bigint" ? json.raw(String(item)) : item));
}

let calls = 0;
/** The tools whose last result has a next page. */
const unfinished = new Set<string>();

export const hasCalledTools = (): boolean => calls > 0;

/** Warns of each listing that the script did not read to its end. */
export function pagingNotes(): string {
  let notes = ""; // The script may have replaced the methods of arrays.
  for (const name of unfinished) notes += `\n[Note: ${name} has more pages than the script has read. tools.pages reads them all.]`;
  return notes;
}

let running = 0;
let wake: (() => void) | undefined;

/** Reports whether a call is running. If so, the listener is told when one ends. */
export function awaitsTools(listener: () => void): boolean {
  wake = listener;
  return running > 0;
}

async function result(name: string, args: object = {}): Promise<Result> {
  if (typeof name !== "string" || typeof args !== "object" || Array.isArray(args)) {
    throw new TypeError('give the name of a tool and an object of arguments, as in tools.call("Read", {file_path: "notes.md"})');
  }
  const input = stringify({ name, arguments: args });
  calls++;
  running++;
  try {
    const answer: Result = parse(await start<string>("tools.call", undefined, input));
    if (answer.isError) throw new Error(`${name} failed: ${textsOf(answer).join("\n")}`);
    if (answer._meta?.["halter/next"]) unfinished.add(name);
    else unfinished.delete(name);
    return answer;
  } finally {
    running--;
    wake?.();
  }
}

function textsOf({ content }: Result): string[] {
  return content.flatMap((part) => (part.type === "text" ? [part.text ?? ""] : []));
}

const call = async (name: string, args?: object): Promise<unknown> => dataOf(await result(name, args));

/** Follows a tool's paging links, and returns the value of each page. */
async function pages(name: string, args: object = {}): Promise<unknown[]> {
  const all: unknown[] = [];
  for (let next: object | undefined = args; next; ) {
    const answer: Result = await result(name, next);
    all.push(dataOf(answer));
    next = answer._meta?.["halter/next"];
  }
  return all;
}

function dataOf(answer: Result): unknown {
  if (answer.structuredContent !== undefined) return answer.structuredContent;
  const texts = textsOf(answer);
  if (texts.length === 0 && answer.content.length > 0) return answer.content;
  try {
    if (/^\s*[[{]/.test(texts[0])) return parse(texts[0]);
  } catch {
    // The text only looks like JSON.
  }
  return texts.join("\n");
}

async function find(query: string, limit?: number): Promise<Tool[]> {
  return ((await call("FindTools", { query, limit })) as { tools: Tool[] }).tools;
}

export const tools = {
  call,
  pages,
  result,
  async search(words: string, limit?: number): Promise<Pick<Tool, "name" | "description">[]> {
    return (await find(words, limit)).map(({ name, description = "" }) => ({ name, description: description.split("\n", 1)[0] }));
  },
  /** Takes names of tools, or words to search for. */
  async types(...queries: (string | string[])[]): Promise<string> {
    const declarations: string[] = [];
    if (queries.length === 0) throw new TypeError('give the names of tools, or words to search for, as in tools.types("Read")');
    for (const query of queries.flat()) {
      const found = await find(query);
      if (found.length === 0) throw new Error(`no tool matches ${stringify(query)}; give the names of tools, or words to search for`);
      // Only a search for its exact name gives all of a tool.
      for (const { name } of found) declarations.push(declarationOf((await find(name))[0]));
    }
    return `declare const tools: {\n${declarations.join("\n")}\n};`;
  },
};
