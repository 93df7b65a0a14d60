// The table of operations, which internal/build/openapi writes into the module as files.
import { call } from "../core/native";

/** How a value is written into a request. The styles are OpenAPI's, and "json" writes the value as JSON text. */
export interface Serialization {
  style?: "simple" | "label" | "matrix" | "form" | "spaceDelimited" | "pipeDelimited" | "tabDelimited" | "deepObject" | "json";
  explode?: boolean;
}

export interface Parameter extends Serialization {
  /** The name in the tool's arguments, and the name in the request. */
  argument: string;
  name: string;
  in: "path" | "query" | "header" | "cookie";
  /** The type of its schema, and of an array's items, if they have just one. */
  type?: string;
  items?: string;
}

export interface Field extends Serialization {
  /** The media type of the field's part in a multipart form. */
  type?: string;
  file?: boolean;
}

export interface Body {
  type: string;
  kind: "json" | "form" | "multipart" | "text" | "file";
  required?: boolean;
  /** The argument that holds the whole body. Without it, `arguments` gives the property that each argument is. */
  argument?: string;
  arguments?: Record<string, string>;
  fields?: Record<string, Field>;
}

export interface Credential {
  secret: string;
  in: "header" | "query" | "cookie";
  name: string;
  scheme?: string;
}

export interface Operation {
  method: string;
  /** The operation's own server, if it has one. It may be relative to the API's address. */
  server?: string;
  /** The escaped path, with {name} for each parameter, and the query that the document fixes. */
  path: string;
  query?: string;
  accept?: string;
  parameters?: Parameter[];
  body?: Body;
  /** Whether the tool has the argument _save_to. */
  saves?: boolean;
  /** Any one of these sets of credentials will do. */
  security?: Credential[][];
}

export const listing = (): string => call("package.text", "tools.json");
/** The secrets that the document names. */
export const secrets = (): string[] => JSON.parse(call("package.text", "secrets.json"));
export const operation = (tool: string): Operation => JSON.parse(call("package.text", `operations/${tool}.json`));

/** An error whose message is all that the caller needs. */
export class Refusal extends Error {}
