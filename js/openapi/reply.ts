// Turns the body of a reply into the content of a tool's result.
import type { Response } from "../core/http";
import { call } from "../core/native";
import { concat } from "../web/bytes";

export type Part = { type: string } & Record<string, unknown>;

export const text = (text: string): Part => ({ type: "text", text });

/** The most bytes of text for a model, and of anything for a script or as binary data. */
export const room = { model: 60_000, program: 6 << 20, binary: 4 << 20 };

export function headerOf(response: Response, name: string): string {
  return response.headers.flatMap(([key, value]) => (key === name ? [value] : [])).join(", ");
}

/** Reads up to `most` bytes after an offset. */
async function window(response: Response, offset: number, most: number): Promise<Uint8Array> {
  const kept: Uint8Array[] = [];
  for (let at = 0; at < offset + most; ) {
    const part = await response.read();
    if (!part) break;
    kept.push(part.subarray(Math.max(0, offset - at), offset + most - at));
    at += part.length;
  }
  return concat(kept);
}

const textual = /^text\/|[/+](json|xml|yaml|x-yaml|x-ndjson|javascript|graphql|x-www-form-urlencoded)$/;

function encodingOf(contentType: string): string {
  return call<string>("text.encoding", { label: /charset="?([\w-]+)/i.exec(contentType)?.[1] ?? "utf-8" }) || "utf-8";
}

export interface Shown {
  /** It is empty if the reply has no body, or is binary and too large. */
  content: Part[];
  /** The byte at which a text was cut. */
  cutAt?: number;
  tooLarge?: boolean;
}

export async function show(response: Response, offset: number, textRoom: number): Promise<Shown> {
  const contentType = headerOf(response, "content-type");
  const mimeType = contentType.split(";", 1)[0].trim().toLowerCase() || "application/octet-stream";
  const encoding = encodingOf(contentType);
  const data = await window(response, offset, (textual.test(mimeType) ? textRoom : Math.max(textRoom, room.binary)) + 1);
  if (data.length === 0) return { content: [] };
  const cut = data.length > textRoom;
  const end = cut ? call<number>("text.whole", { encoding }, data.subarray(0, textRoom)) : data.length;
  const decoded = call<string>("text.decode", { encoding }, data.subarray(0, end));
  // Servers give text many types, such as application/vnd.github.diff.
  if (textual.test(mimeType) || !(decoded.includes("\0") || decoded.includes("\ufffd") || mimeType === "application/pdf")) {
    return { content: [text(offset === 0 ? decoded.replace(/^\ufeff/, "") : decoded)], cutAt: cut ? offset + end : undefined };
  }
  if (data.length > room.binary) return { content: [], tooLarge: true };
  const kind = mimeType.split("/", 1)[0];
  if (kind === "image" || kind === "audio") return { content: [{ type: kind, data: data.toBase64(), mimeType }] };
  return { content: [{ type: "resource", resource: { uri: "halter:reply", mimeType, blob: data.toBase64() } }] };
}
