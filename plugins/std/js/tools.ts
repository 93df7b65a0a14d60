// The global `tools`, with which a script calls halter's other tools if the plugin was granted that.
import { start } from "../../../js/core/native";
import { declarationOf, type Tool } from "./types";

interface Result {
  content: { type: string; text?: string }[];
  structuredContent?: unknown;
  isError?: boolean;
}

// The script may replace any global.
const { parse, stringify } = JSON;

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
  running++;
  try {
    const answer: Result = parse(await start<string>("tools.call", undefined, input));
    if (answer.isError) throw new Error(`${name} failed: ${textsOf(answer).join("\n")}`);
    return answer;
  } finally {
    running--;
    wake?.();
  }
}

function textsOf({ content }: Result): string[] {
  return content.flatMap((part) => (part.type === "text" ? [part.text ?? ""] : []));
}

async function call(name: string, args?: object): Promise<unknown> {
  const answer = await result(name, args);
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
  result,
  async search(words: string, limit?: number): Promise<Pick<Tool, "name" | "description">[]> {
    return (await find(words, limit)).map(({ name, description = "" }) => ({ name, description: description.split("\n", 1)[0] }));
  },
  /** Takes names of tools, or words to search for. */
  async types(...queries: (string | string[])[]): Promise<string> {
    const declarations: string[] = [];
    for (const query of queries.length > 0 ? queries.flat() : [""]) {
      const found = await find(query);
      if (found.length === 0) throw new Error(`no tool matches ${stringify(query)}; give the names of tools, or words to search for`);
      // Only a search for its exact name gives all of a tool.
      for (const { name } of found) declarations.push(declarationOf((await find(name))[0]));
    }
    return `declare const tools: {\n${declarations.join("\n")}\n};`;
  },
};
