// Writes values in OpenAPI's styles.
import { percentDecode } from "../web/percent";
import { Refusal, type Serialization } from "./table";

/** An integer that a JavaScript number cannot hold exactly. JSON.stringify writes its digits unchanged. */
interface Exact {
  rawJSON: string;
}

const json = JSON as typeof JSON & { rawJSON(text: string): Exact; isRawJSON(value: unknown): value is Exact };

/** Parses JSON, and keeps every digit of a large integer such as an id. */
export function parseExactly<T>(text: string): T {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value: unknown, context?: { source: string }) =>
    typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && context ? json.rawJSON(context.source) : value,
  );
}

export function isComposite(value: unknown): value is object {
  return typeof value === "object" && value !== null && !json.isRawJSON(value);
}

export function textOf(value: unknown): string {
  return typeof value === "string" ? value : value === null ? "" : JSON.stringify(value);
}

/** Escapes everything but the characters that have no meaning in any part of a URL. */
export function escaped(value: unknown): string {
  return encodeURIComponent(textOf(value).toWellFormed()).replace(/[!'()*]/g, (c) => `%${c.charCodeAt(0).toString(16).toUpperCase()}`);
}

/** Returns the pieces that a style joins: one for each item of an array, and one or two for each property of an object. */
function pieces(value: unknown, { style, explode }: Serialization, write: (value: unknown) => string): string[] {
  if (style === "json") return [write(JSON.stringify(value))];
  if (!isComposite(value)) return [write(value)];
  if (Array.isArray(value)) return value.map(write);
  return Object.entries(value).flatMap(([key, item]) => (explode ? [`${write(key)}=${write(item)}`] : [write(key), write(item)]));
}

/** Returns what takes the place of {name} in a path. */
export function inPath(name: string, value: unknown, how: Serialization): string {
  if (how.style === "matrix") {
    return asPairs(name, value, how)
      .map((pair) => `;${pair.replace(/=$/, "")}`)
      .join("");
  }
  const all = pieces(value, how, escaped);
  return how.style === "label" ? `.${all.join(how.explode ? "." : ",")}` : all.join(delimiters[how.style ?? ""] ?? ",");
}

export function inHeader(value: unknown, how: Serialization): string {
  return pieces(value, how, textOf).join(decodeURIComponent(delimiters[how.style ?? ""] ?? ","));
}

const delimiters: Record<string, string> = { spaceDelimited: "%20", pipeDelimited: "%7C", tabDelimited: "%09" };

/** Returns the escaped KEY=VALUE pairs of a query, a form or a cookie. */
export function asPairs(name: string, value: unknown, how: Serialization): string[] {
  if (how.style === "deepObject") return nested(escaped(name), value);
  const all = pieces(value, how, escaped);
  if (!how.explode || how.style === "json") return [`${escaped(name)}=${all.join(delimiters[how.style ?? ""] ?? ",")}`];
  return isComposite(value) && !Array.isArray(value) ? all : all.map((piece) => `${escaped(name)}=${piece}`);
}

/** OpenAPI defines deepObject for one level. Deeper values are written as the APIs that use them expect: a[b][0]=c. */
function nested(key: string, value: unknown): string[] {
  if (!isComposite(value)) return [`${key}=${escaped(value)}`];
  return Object.entries(value).flatMap(([name, item]) => nested(`${key}%5B${escaped(name)}%5D`, item));
}

export const keyOf = (pair: string): string => percentDecode(pair.split("=", 1)[0].replaceAll("+", " "));

/** Reports whether a server could take a key for a name. Frameworks ignore letter case, dots, spaces and brackets. */
export function resembles(key: string, name: string): boolean {
  const plain = (text: string): string => text.toLowerCase().replace(/[\s._[\]-]/g, "");
  return plain(key) === plain(name) || plain(key.split("[", 1)[0]) === plain(name);
}

/** Returns the pairs of one value. An exploded object names its own keys, and must not set any of `others` in that way. */
export function ownPairs(name: string, value: unknown, how: Serialization, others: string[]): string[] {
  const pairs = asPairs(name, value, how);
  const foreign = pairs.map(keyOf).filter((key) => key !== name && how.style !== "deepObject");
  const clash = foreign.find((key) => ["_method", ...others].some((other) => other !== name && resembles(key, other)));
  if (clash !== undefined)
    throw new Refusal(`invalid arguments: ${name} may not have the key ${clash}, which is another parameter of the request`);
  return pairs;
}
