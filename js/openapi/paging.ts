// Continues a listing whose reply links to its next page, and a reply that was too long for one result.
//
// A link is never followed as it is, or a model could send any request by making one up. Its query becomes the tool's own
// arguments, so that policy sees them. Only the keys that the document does not declare go in the argument _more.
import { percentDecode } from "../web/percent";
import { type Arguments, reservedKeys } from "./request";
import { keyOf, parseExactly, resembles } from "./styles";
import { type Operation, type Parameter, Refusal } from "./table";

/** What _more holds: a query, and after a # the byte of the reply to start at. */
export interface More {
  query: string;
  offset: number;
}

const pairsOf = (query: string): string[] => query.split("&").filter((pair) => pair !== "");

const inQuery = ({ parameters = [] }: Operation): Parameter[] => parameters.filter((p) => p.in === "query");

/** Reports whether a key is neither one of the tool's arguments nor one that the package sets. */
function isFree(operation: Operation, key: string): boolean {
  return ![...reservedKeys(operation), ...inQuery(operation).map(({ name }) => name)].some((name) => resembles(key, name));
}

export function moreOf(operation: Operation, args: Arguments): More {
  const [, query, offset] = /^((?:[\w.~%+=&,:/@!$'()*[\]|-])*)(?:#(\d{1,10}))?$/.exec(String(args._more ?? "")) ?? [];
  if (query === undefined) throw new Refusal("invalid arguments: _more must be exactly what an earlier result gave for it");
  for (const key of pairsOf(query).map(keyOf)) {
    if (!isFree(operation, key)) {
      throw new Refusal(`invalid arguments: _more may not set ${key}; use the tool's own arguments`);
    }
  }
  return { query, offset: Number(offset ?? 0) };
}

/** Returns the target of the link with rel="next" in a Link header. */
export function nextLink(header: string): string | undefined {
  for (const [, target, attributes] of header.matchAll(/<([^>]*)>([^<]*)/g)) {
    const [, quoted, bare] = /;\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))/i.exec(attributes) ?? [];
    if ((quoted ?? bare ?? "").toLowerCase().split(/\s+/).includes("next")) return target;
  }
  return undefined;
}

/** Returns the arguments that ask for what a link names, or undefined if those are the ones that were given. */
export function argumentsFor(link: string, operation: Operation, args: Arguments, sent: string[]): Arguments | undefined {
  const pairs = pairsOf(link.split("#")[0].replace(/^[^?]*\??/, ""));
  const free = pairs.filter((pair) => isFree(operation, keyOf(pair))).map((pair) => pair.replace(/[^\w.~%+=,:/@-]/gu, encodeURIComponent));
  const before = sent.flatMap(pairsOf);
  const next: Arguments = { ...args };
  let changed = free.map(plain).join("&") !== pairsOf(moreOf(operation, args).query).map(plain).join("&") && free.length > 0;
  for (const parameter of inQuery(operation)) {
    const own = (pair: string): boolean =>
      keyOf(pair) === parameter.name || (parameter.style === "deepObject" && keyOf(pair).startsWith(`${parameter.name}[`));
    const now = pairs.filter(own);
    if (now.length > 0 && now.map(plain).join("&") !== before.filter(own).map(plain).join("&")) {
      next[parameter.argument] = argumentOf(now, parameter);
      changed = true;
    }
  }
  return changed ? { ...next, _more: free.join("&") || undefined } : undefined;
}

const plain = (text: string): string => percentDecode(text.replaceAll("+", " "));

function argumentOf(pairs: string[], { type, items, style, explode }: Parameter): unknown {
  const texts = pairs.map((pair) => plain(pair.replace(/^[^=]*=?/, "")));
  if (style === "deepObject") {
    return Object.fromEntries(
      pairs.map((pair, i) => [/\[(.*)\]/.exec(keyOf(pair))?.[1], typed(texts[i], /^[1-9]\d*$/.test(texts[i]) ? "integer" : "")]),
    );
  }
  if (type !== "array") return typed(texts[0], type);
  const delimiter = { spaceDelimited: " ", pipeDelimited: "|", tabDelimited: "\t" }[style as string] ?? ",";
  return texts.flatMap((text) => (explode ? [text] : text.split(delimiter))).map((text) => typed(text, items));
}

function typed(text: string, type: string | undefined): unknown {
  if (type === "boolean") return text === "true";
  return (type === "integer" || type === "number") && /^-?(0|[1-9]\d*)(\.\d+)?$/.test(text) ? parseExactly(text) : text;
}
