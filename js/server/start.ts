// Runs an unchanged MCP server, and serves halter's calls as the server's client. docs/mcp.md describes what a
// server can rely on.
import "../web/globals";
import "../node/globals";
import { fail, runMain } from "../core/host";
import { type Handler, serve } from "../core/serve";
import { describeMissing, forgetMissing } from "../node/missing";
import { isReadingStdin } from "../node/stdio";
import { ask, type Call, current, tell } from "./client";
import { connect, type Fields, Result, RPCError } from "./connection";
import { announceRoots, catchUp, introduce, list, send, server, unlessMissing } from "./protocol";
import { change, remember, restore } from "./subscriptions";
import { callTool, forgetTools, listTools, whyHidden } from "./tools";

interface Input {
  context: { _meta: Fields };
  request: Fields;
}

let started: Promise<void> | undefined;

async function start(): Promise<void> {
  connect({
    request: ask,
    notification(method: string, params: Fields): void {
      if (method === "notifications/tools/list_changed") forgetTools();
      tell(method, params);
    },
  });
  // A server's main module may await forever, so only its answers show that it has started.
  void runMain();
  await introduce().catch((error) => fail(`the server refused to start: ${error.message}`));
  await restore();
}

/** Discards a server that does not answer, so that the next call starts it afresh. */
function giveUp(): never {
  const ended = "the server ended without answering. It must speak MCP on stdin and stdout, which may take an argument";
  return fail(withMissing(isReadingStdin() ? "the server did not answer, and has nothing left to wait for" : ended));
}

function withMissing(failure: string): string {
  return `${failure}\n${describeMissing() ?? ""}`.trimEnd();
}

/** Makes a handler that starts the server if needed. `attended` says whether the call's client can be asked. */
function handler(attended: boolean, run: (request: Fields) => Promise<Result | Fields>): Handler {
  return async ({ context, request }: Input, onCancel) => {
    const call: Call = { meta: context._meta, attended };
    current.call = call;
    onCancel((why) => {
      if (why !== "cancelled") giveUp();
      call.cancelled = true;
      call.withdraw?.();
    });
    try {
      started ??= start();
      await started;
      await catchUp(call);
      if (call.cancelled) return {}; // By now, another call may have begun.
      forgetMissing(); // The server got past whatever it met before.
      const answer = await run(request);
      return answer instanceof Result ? answer.json : answer;
    } catch (error) {
      if (!(error instanceof RPCError)) throw error;
      const message = withMissing(error.message);
      return { jsonrpcError: { ...error.details, message } };
    }
  };
}

/**
 * Calls a tool, and adds to its result the causes of failure that the server may not have named. Some servers give a
 * failure as an ordinary result, so even that names a missing feature, but only the first time.
 */
async function callAndExplain(request: Fields): Promise<Result | Fields> {
  const result = await callTool(request);
  const failed = result.has("isError", true);
  const causes = [describeMissing(!failed), failed && (await whyHidden(request.name))].filter(Boolean);
  if (!failed && causes.length === 0) return result;
  const fields = result.read<{ content?: unknown[] }>();
  return { ...fields, content: [...(fields.content ?? []), ...causes.map((text) => ({ type: "text", text }))] };
}

function listing(capability: "prompts" | "resources", method: string, field: string): Handler {
  return handler(false, async () => ({ [field]: server.capabilities[capability] ? await list(method, field) : [] }));
}

async function complete(request: Fields): Promise<Result | Fields> {
  const ref = request.ref as Fields;
  const sent = send("completion/complete", { ...request, ref: { ...ref, type: `ref/${ref.type}` } });
  return (await unlessMissing(sent)) ?? { completion: { values: [] } };
}

function subscription(subscribed: boolean): Handler {
  return handler(false, async ({ uri }) => {
    await change(String(uri), subscribed);
    return {};
  });
}

const unsubscribe = subscription(false);

const rootsChanged = handler(true, async () => {
  await announceRoots();
  return {};
});

serve({
  list_tools: handler(false, async () => ({
    tools: await listTools().catch((error) => fail(`the server refused to list its tools: ${error.message}`)),
  })),
  call_tool: handler(true, callAndExplain),
  list_prompts: listing("prompts", "prompts/list", "prompts"),
  get_prompt: handler(true, (request) => send("prompts/get", request)),
  list_resources: listing("resources", "resources/list", "resources"),
  list_resource_templates: listing("resources", "resources/templates/list", "resourceTemplates"),
  read_resource: handler(true, (request) => send("resources/read", request)),
  complete: handler(false, complete),
  subscribe: subscription(true),
  // These two do not start a server, which learns the roots and the subscriptions when it starts.
  unsubscribe: (input: Input, onCancel, text) => {
    if (started) return unsubscribe(input, onCancel, text);
    remember(String(input.request.uri), false);
    return {};
  },
  on_roots_list_changed: (input: Input, onCancel, text) => (started ? rootsChanged(input, onCancel, text) : {}),
});
