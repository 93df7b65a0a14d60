// Makes the body of a request from a tool's arguments.
import { random } from "../core/host";
import { concat } from "../web/bytes";
import { encodeUTF8 } from "../web/utf8";
import { upload } from "./files";
import { asPairs, isComposite, ownPairs, textOf } from "./styles";
import { type Body, type Field, Refusal } from "./table";

type Fields = Record<string, unknown>;

export interface Content {
  type: string;
  data: Uint8Array | string;
}

/** Returns undefined if the request has no body. */
export function contentOf(body: Body, args: Fields): Content | undefined {
  const value = body.argument ? args[body.argument] : gathered(body, args);
  if (value === undefined) return undefined;
  switch (body.kind) {
    case "json":
      return { type: body.type, data: JSON.stringify(value) };
    case "text":
      return { type: body.type, data: textOf(value) };
    case "file": {
      const { data, type } = upload(textOf(value));
      return { type: chosenType(body.type, type), data };
    }
    case "form":
      return { type: body.type, data: urlEncoded(present(value as Fields), body) };
    case "multipart":
      return multipart(present(value as Fields), body);
  }
}

function gathered(body: Body, args: Fields): Fields | undefined {
  const given = Object.entries(body.arguments ?? {}).filter(([argument]) => Object.hasOwn(args, argument));
  if (given.length === 0 && !body.required) return undefined;
  return Object.fromEntries(given.map(([argument, property]) => [property, args[argument]]));
}

/** A form cannot say null, so it leaves such fields out. */
function present(fields: Fields): [string, unknown][] {
  const all = Object.entries(fields ?? {}).filter(([, value]) => value !== null);
  if (all.some(([name]) => /^[\s._]method$/i.test(name)))
    throw new Refusal("invalid arguments: _method would change the method of the request");
  return all;
}

const namesOf = (given: [string, unknown][], body: Body): string[] => [
  ...given.map(([name]) => name),
  ...Object.values(body.arguments ?? {}),
];

const fieldOf = ({ fields = {} }: Body, name: string): Field => (Object.hasOwn(fields, name) ? fields[name] : {});

/** Returns the file's own type, unless the document asks for exactly one type. */
function chosenType(declared: string | undefined, own: string | undefined): string {
  const exact = (declared ?? "").split(/\s*,\s*/).filter((type) => type !== "" && !type.includes("*"));
  if (own && (exact.length === 0 || exact.includes(own))) return own;
  return exact[0] ?? "application/octet-stream";
}

function urlEncoded(fields: [string, unknown][], body: Body): string {
  const pairs = fields.flatMap(([name, value]) => {
    const field = fieldOf(body, name);
    if (field.style) return ownPairs(name, value, field, namesOf(fields, body));
    return (Array.isArray(value) ? value : [value]).flatMap((item) => asPairs(name, textOf(item), {}));
  });
  return pairs.join("&");
}

const quoted = (text: string): string => `"${text.replace(/[\r\n"\\]/g, encodeURIComponent)}"`;

function multipart(fields: [string, unknown][], body: Body): Content {
  const boundary = `halter-${random(12).toHex()}`;
  const chunks: Uint8Array[] = [];
  function add(name: string, data: Uint8Array, type?: string, filename?: string): void {
    const disposition = `form-data; name=${quoted(name)}${filename === undefined ? "" : `; filename=${quoted(filename)}`}`;
    const head = `--${boundary}\r\nContent-Disposition: ${disposition}\r\n${type ? `Content-Type: ${type}\r\n` : ""}\r\n`;
    chunks.push(encodeUTF8(head), data, encodeUTF8("\r\n"));
  }
  for (const [name, value] of fields) {
    const field = fieldOf(body, name);
    if (field.style && !field.file) {
      for (const pair of ownPairs(name, value, field, namesOf(fields, body))) {
        const [key, text] = pair.split("=").map(decodeURIComponent);
        add(key, encodeUTF8(text));
      }
      continue;
    }
    for (const item of Array.isArray(value) ? value : [value]) {
      if (field.file) {
        const file = upload(textOf(item));
        add(name, file.data, chosenType(field.type, file.type), file.name ?? name);
      } else {
        add(name, encodeUTF8(textOf(item)), field.type ?? (isComposite(item) ? "application/json" : undefined));
      }
    }
  }
  return { type: `${body.type}; boundary=${boundary}`, data: concat([...chunks, encodeUTF8(`--${boundary}--\r\n`)]) };
}
