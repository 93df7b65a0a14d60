// Continues a listing whose reply links to its next page, and a reply that was too long for one result.
//
// A link is never followed as it is, or a model could send any request by making one up. Its query becomes the tool's own
// arguments, so that policy sees them. Only the keys that the document does not declare go in the argument _more.
import { percentDecode } from "../web/percent";
import { type Arguments, isReserved, keyOf } from "./request";
import { parseExactly } from "./styles";
import { type Operation, type Parameter, Refusal } from "./table";

/** What _more holds: a query, and after a # the byte of the reply to start at. */
export interface More {
  query: string;
  offset: number;
}

const pairsOf = (query: string): string[] => query.split("&").filter((pair) => pair !== "");

/** A key such as filter[name] belongs to the parameter filter, unless it is a parameter itself. */
function parameterOf({ parameters = [] }: Operation, key: string): Parameter | undefined {
  const named = (name: string): Parameter | undefined => parameters.find((p) => p.in === "query" && p.name === name);
  return named(key) ?? named(key.split("[", 1)[0]);
}

export function moreOf(operation: Operation, args: Arguments): More {
  const [, query, offset] = /^((?:[\w.~%+=&,:/@!$'()*[\]|-])*)(?:#(\d{1,10}))?$/.exec(String(args._more ?? "")) ?? [];
  if (query === undefined) throw new Refusal("invalid arguments: _more must be exactly what an earlier result gave for it");
  for (const key of pairsOf(query).map(keyOf)) {
    if (isReserved(operation, key) || parameterOf(operation, key)) {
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
  const next = { ...args };
  const undeclared: string[] = [];
  const pairs = pairsOf(link.split("#")[0].replace(/^[^?]*\??/, "")).filter((pair) => !isReserved(operation, keyOf(pair)));
  const plain = (pair: string): string => percentDecode(pair.replaceAll("+", " "));
  const before = sent.flatMap(pairsOf).map(plain);
  if (pairs.every((pair) => before.includes(plain(pair)))) return undefined;
  for (const pair of pairs) {
    const parameter = parameterOf(operation, keyOf(pair));
    if (!parameter) undeclared.push(pair.replace(/[^\w.~%+=,:/@-]/gu, encodeURIComponent));
    else if (!before.includes(plain(pair))) next[parameter.argument] = typed(plain(pair.replace(/^[^=]*=?/, "")), parameter);
  }
  next._more = undeclared.join("&") || undefined;
  return next;
}

function typed(text: string, { type }: Parameter): unknown {
  if (type === "boolean") return text === "true";
  return (type === "integer" || type === "number") && /^-?\d+(\.\d+)?$/.test(text) ? parseExactly(text) : text;
}
