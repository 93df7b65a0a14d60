// Runs oidc-provider, and on another port an MCP server of the official SDK. Prints both addresses.
// The arguments are the folder that scripts/clients fills, and the console's origin.
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import {
  authorization,
  issuer,
  McpServer,
  mcp,
  newProvider,
  origin,
  resource,
  StreamableHTTPServerTransport,
  sdk,
} from "../../testdata/oidc.mjs";

const site = process.argv[3];
const { z } = sdk("zod");

// A person signs in as TENANT.GROUP.NAME. As OpenID Connect has it, these claims are in UserInfo and not in the ID token.
const provider = newProvider({
  clients: [{ client_id: "console", client_secret: "the-clients-secret", redirect_uris: [`${site}/console/sign-in/callback`] }],
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], profile: ["org", "groups"] },
  findAccount(_, sub) {
    const [org, group, name] = sub.split(".");
    return { accountId: sub, claims: () => ({ sub, org, groups: [group], email: `${name}@example.com`, email_verified: true }) };
  },
});
authorization.on("request", provider.callback());

// /mcp lists its tools to anyone, and wants a login for a call. /coded does too, and offers only the device flow.
// /keyed and /open want none.
const counts = {};
mcp.on("request", async (request, response) => {
  if (request.url === "/counts") return response.end(JSON.stringify(counts));
  if (request.url === "/.well-known/oauth-protected-resource/mcp") {
    return response.end(JSON.stringify({ resource, authorization_servers: [issuer], scopes_supported: ["notes"] }));
  }
  if (request.url === "/.well-known/oauth-protected-resource/coded") {
    return response.end(
      JSON.stringify({ resource: `${origin}/coded`, authorization_servers: [`${origin}/codes`], scopes_supported: ["notes"] }),
    );
  }
  if (request.url === "/.well-known/oauth-authorization-server/codes") {
    const endpoints = { token_endpoint: `${issuer}/token`, device_authorization_endpoint: `${issuer}/device/auth` };
    return response.end(JSON.stringify({ issuer: `${origin}/codes`, registration_endpoint: `${issuer}/reg`, ...endpoints }));
  }
  if (request.url.startsWith("/.well-known/")) return response.writeHead(404).end();
  if (request.method !== "POST") return response.writeHead(405).end();
  const body = await json(request);
  const token = await provider.AccessToken.find(request.headers.authorization?.replace("Bearer ", "") ?? "none");
  if (["/mcp", "/coded"].includes(request.url) && body.method === "tools/call" && token?.aud !== resource) {
    return response.writeHead(401, { "WWW-Authenticate": "Bearer" }).end();
  }

  const say = (text) => ({ content: [{ type: "text", text }] });
  const server = new McpServer({ name: "notes", version: "1" });
  if (request.url === "/open") {
    const inputSchema = { name: z.string(), seconds: z.number().optional() };
    server.registerTool("count", { description: "Counts its calls by name.", inputSchema }, async ({ name, seconds = 0 }) => {
      counts[name] = (counts[name] ?? 0) + 1;
      await sleep(1000 * seconds);
      return say(`${JSON.stringify(name)} has had ${counts[name]}`);
    });
    const lines = Array.from({ length: 1500 }, (_, i) => `\x1b[32mok\x1b[0m test ${i + 1} of the suite`);
    server.registerTool("test", { description: "Runs the tests." }, () => say(`${lines.join("\n")}\nthe very end`));
  } else {
    server.registerTool("whoami", { description: "Names the account." }, () =>
      say(`you are ${token?.accountId ?? request.headers["x-key"].toUpperCase()}`),
    );
  }
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await server.connect(transport);
  await transport.handleRequest(request, response, body);
});

console.log("ready", issuer, origin);
