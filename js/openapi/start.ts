// Serves the operations of an OpenAPI document as tools. Each call is one request.
import { settings } from "../core/host";
import type { Response } from "../core/http";
import { serve } from "../core/serve";
import { destinationOf, save } from "./files";
import { argumentsFor, type More, moreOf, nextLink } from "./paging";
import { headerOf, type Part, room, show, text } from "./reply";
import { type Arguments, draftOf } from "./request";
import { retryAfter, sendWithCredentials } from "./send";
import { parseExactly } from "./styles";
import { listing, operation as operationOf, Refusal } from "./table";

interface Input {
  context: { _meta: Record<string, unknown> };
  request: { name: string; arguments: Arguments };
}

const errorRoom = 8000;

async function callTool({ context, request: { name, arguments: args } }: Input): Promise<object> {
  const values = settings();
  const operation = operationOf(name);
  const more = moreOf(operation, args);
  const draft = draftOf(operation, values.base_url, args);
  if (more.query !== "") draft.query.push(more.query);
  const destination = args._save_to === undefined ? undefined : destinationOf(String(args._save_to));

  const response = await sendWithCredentials(draft, operation, values);
  if (response.status >= 400) return { content: await failure(response), isError: true };
  if (response.status === 301 || response.status === 302) {
    const note = `${statusOf(response)}, and points to ${headerOf(response, "location")}. The request was not sent there, and may have had no effect.`;
    throw new Refusal(`${note}\nhint: if the API has moved, change the plugin's setting base_url`);
  }
  if (destination !== undefined) return { content: [text(`Saved ${await save(destination, response.read)} bytes as ${destination}.`)] };

  const repeatable = operation.method === "GET";
  const forProgram = context._meta["halter/reader"] === "program";
  const { content, cutAt, tooLarge } = await show(response, more.offset, forProgram ? room.program : room.model);
  if (tooLarge) throw new Refusal(tooLargeNote(response, Boolean(operation.saves)));
  if (cutAt !== undefined && forProgram) throw new Refusal(`${statusOf(response)}, but its reply has more than ${room.program >> 20} MiB`);
  if (content.length === 0 && more.offset > 0) throw new Refusal(`the reply has no more than ${more.offset} bytes now`);
  if (content.length === 0) content.push(text(emptyNote(response, operation.method)));
  if (cutAt !== undefined) return { content: [...content, text(cutNote(cutAt, more, repeatable))] };

  const link = repeatable ? nextLink(headerOf(response, "link")) : undefined;
  if (link === undefined) return { content };
  const next = argumentsFor(link, operation, args, draft.query);
  if (!next) return { content: [...content, text(`[The next page is at ${link}, which this tool cannot ask for.]`)] };
  return {
    content: [...content, text(`[There is a next page. For it, call again with ${JSON.stringify(next)}]`)],
    _meta: { "halter/next": next },
  };
}

const statusOf = ({ status, statusText }: Response): string => `The API answered ${`${status} ${statusText}`.trim()}`;

async function failure(response: Response): Promise<Part[]> {
  const { content, cutAt } = await show(response, 0, errorRoom);
  const wait = retryAfter(response);
  const lines = [`${statusOf(response)}.${wait === undefined ? "" : ` It asks to wait ${Math.ceil(wait / 1000)} seconds.`}`];
  if (content[0]?.type === "text") lines.push(`${content[0].text}${cutAt === undefined ? "" : "\n[The rest is cut off.]"}`);
  return [text(lines.join("\n"))];
}

/** Without a body, the answer is in the status and the headers. */
function emptyNote(response: Response, method: string): string {
  const all = method === "HEAD" || method === "OPTIONS";
  const headers = response.headers.filter(([name]) => (all ? name !== "set-cookie" : name === "location"));
  return [`${statusOf(response)}.`, ...headers.map(([name, value]) => `${name}: ${value}`)].join("\n");
}

function cutNote(at: number, { query }: More, repeatable: boolean): string {
  if (!repeatable) return `[Cut at byte ${at}. The request has succeeded, so do not repeat it for the rest.]`;
  return `[Cut at byte ${at}. Ask for less if the tool allows that. For the rest, call again with "_more": "${query}#${at}".]`;
}

function tooLargeNote(response: Response, saves: boolean): string {
  const note = `${statusOf(response)}, but its reply is binary and larger than the limit of ${room.binary >> 20} MiB`;
  return saves ? `${note}\nhint: give a path in /workspace as _save_to` : note;
}

function failed(error: unknown): object {
  if (!(error instanceof Refusal || (error instanceof Error && error.constructor === Error))) throw error;
  // halter itself adds a denial to the result, with the grant that would lift it.
  const denied = Object(error).code === "ERR_ACCESS_DENIED";
  return { content: [text(denied ? "halter has denied the request." : error.message)], isError: true };
}

serve({
  list_tools: listing,
  call_tool: (_input, _cancelled, raw) => callTool(parseExactly(raw)).catch(failed),
});
