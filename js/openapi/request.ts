// Makes a request from an operation and a tool's arguments. An argument only ever becomes an escaped value.
import type { Request } from "../core/http";
import { percentDecode } from "../web/percent";
import { contentOf } from "./body";
import { escaped, inHeader, inPath, keyOf, ownPairs } from "./styles";
import { type Credential, type Operation, type Parameter, Refusal } from "./table";

export type Arguments = Record<string, unknown>;

/** A request without its credentials. */
export interface Draft {
  method: string;
  address: string;
  query: string[];
  headers: [string, string][];
  cookies: string[];
  body?: Uint8Array | string;
}

export function draftOf(operation: Operation, base: string, args: Arguments): Draft {
  const draft: Draft = {
    method: operation.method,
    address: serverOf(operation, base).replace(/\/+$/, "") + pathOf(operation, args),
    query: [base.split("#")[0].split("?")[1], operation.query].filter((fixed): fixed is string => Boolean(fixed)),
    headers: [
      ["Accept", operation.accept ?? "*/*"],
      ["User-Agent", "halter"],
    ],
    cookies: [],
  };
  const given = (operation.parameters ?? []).filter(({ argument }) => Object.hasOwn(args, argument) && args[argument] !== null);
  for (const parameter of given) {
    const value = args[parameter.argument];
    if (parameter.in === "header") setHeader(draft, parameter.name, headerValue(parameter, value));
    if (parameter.in === "query") draft.query.push(...pairsOf(operation, parameter, value));
    if (parameter.in === "cookie") draft.cookies.push(...pairsOf(operation, parameter, value));
  }
  const content = operation.body && contentOf(operation.body, args);
  if (content) setHeader(draft, "Content-Type", content.type);
  return { ...draft, body: content?.data };
}

function setHeader(draft: Draft, name: string, value: string): void {
  draft.headers = [...draft.headers.filter(([other]) => other.toLowerCase() !== name.toLowerCase()), [name, value]];
}

function serverOf({ server = "" }: Operation, base: string): string {
  const address = base.split(/[?#]/, 1)[0];
  if (server === "") return address;
  return server.startsWith("/") ? address.split("/", 3).join("/") + server : server;
}

function pathOf(operation: Operation, args: Arguments): string {
  return operation.path.replace(/[^/]*\{[^/]*/g, (segment) => {
    const filled = segment.replace(/\{([^}]*)\}/g, (_, name: string) => {
      const parameter = operation.parameters?.find((p) => p.in === "path" && p.name === name) as Parameter;
      return inPath(name, args[parameter.argument], parameter);
    });
    // Some servers unescape a path once or twice before they resolve its dots.
    const steps = percentDecode(percentDecode(filled)).split(/[/\\]/);
    if (filled === "" || filled === "." || steps.some((step) => /^\.\.\s*(;|$)/.test(step))) {
      throw new Refusal(`invalid arguments: ${segment} may not be empty or a dot, or lead up with .., since that would change the path`);
    }
    return filled;
  });
}

function headerValue(parameter: Parameter, value: unknown): string {
  const text = inHeader(value, parameter);
  if (/[^\t -~\u0080-\uffff]/.test(text)) {
    throw new Refusal(`invalid arguments: ${parameter.argument} goes in a header, so it may not hold a line break or a control character`);
  }
  return text;
}

/** Returns the keys of the query that only the package itself may set. */
export function reservedKeys({ query, security = [] }: Operation): string[] {
  return ["_method", ...(query ? query.split("&").map(keyOf) : []), ...security.flat().map(({ name }) => name)];
}

function pairsOf(operation: Operation, parameter: Parameter, value: unknown): string[] {
  const declared = (operation.parameters ?? []).filter((other) => other.in === parameter.in).map(({ name }) => name);
  return ownPairs(parameter.name, value, parameter, [...declared, ...reservedKeys(operation)]);
}

/** `values` holds the placeholder of each secret. */
export function withCredentials(draft: Draft, credentials: Credential[], values: Record<string, string>): Request {
  const signed = { ...draft, query: [...draft.query], cookies: [...draft.cookies] };
  for (const { secret, in: place, name, scheme } of credentials) {
    const value = values[secret];
    if (place === "query") signed.query.push(`${escaped(name)}=${escaped(value)}`);
    else if (place === "cookie") signed.cookies.push(`${name}=${value}`);
    else setHeader(signed, name, scheme ? `${scheme} ${scheme === "Basic" ? btoa(value) : value}` : value);
  }
  if (signed.cookies.length > 0) setHeader(signed, "Cookie", signed.cookies.join("; "));
  const query = signed.query.length > 0 ? `?${signed.query.join("&")}` : "";
  return { method: signed.method, url: signed.address + query, headers: signed.headers, body: signed.body };
}
