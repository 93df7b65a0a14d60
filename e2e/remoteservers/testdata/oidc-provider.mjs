// Runs oidc-provider, and on another port an MCP server of the official SDK that takes its tokens. Prints both addresses.
// The argument is the folder that scripts/clients fills. GET /counts and POST /lifetime?seconds=N serve the test.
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
} from "../../testdata/oidc.mjs";

let lifetime = 3600;
const provider = newProvider({
  clockTolerance: 0,
  rotateRefreshToken: true,
  ttl: { AccessToken: () => lifetime },
});

const counts = { tokens: [] };
function count(name) {
  counts[name] = (counts[name] ?? 0) + 1;
}
provider.on("registration_create.success", () => count("register"));
provider.on("grant.error", (_, error) => error.error === "authorization_pending" || count("refused"));
provider.on("grant.revoked", () => count("revoked"));
provider.on("grant.success", (ctx) => {
  count(ctx.oidc.params.grant_type.split(":").pop());
  counts.tokens.push(ctx.body.access_token, ctx.body.refresh_token);
});

const handle = provider.callback();
authorization.on("request", async (request, response) => {
  if (request.url === "/token") await sleep(400); // This leaves other processes time to ask too.
  handle(request, response);
});

mcp.on("request", async (request, response) => {
  const url = new URL(request.url, origin);
  if (url.pathname === "/counts") return response.end(JSON.stringify(counts));
  if (url.pathname === "/lifetime") {
    lifetime = Number(url.searchParams.get("seconds"));
    return response.end();
  }
  if (url.pathname === "/.well-known/oauth-protected-resource/mcp") {
    return response.end(JSON.stringify({ resource, authorization_servers: [issuer], scopes_supported: ["notes"] }));
  }
  const token = await provider.AccessToken.find(request.headers.authorization?.replace("Bearer ", "") ?? "none");
  if (token?.aud !== resource || token.scope !== "notes") return response.writeHead(401, { "WWW-Authenticate": "Bearer" }).end();
  if (request.method !== "POST") return response.writeHead(405).end();

  const server = new McpServer({ name: "notes", version: "1" });
  server.registerTool("whoami", {}, () => ({
    content: [{ type: "text", text: `${token.accountId} with ${request.headers.authorization}` }],
  }));
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await server.connect(transport);
  await transport.handleRequest(request, response);
});

console.log("ready", issuer, origin);
