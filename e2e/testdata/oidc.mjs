// What the tests of logins share: oidc-provider, and another port for an MCP server that takes its tokens.
// The process's first argument is the folder that scripts/clients fills.
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const { default: Provider } = createRequire(`${process.argv[2]}/oauth/`)("oidc-provider");
export const sdk = createRequire(`${process.argv[2]}/node/`);
export const { McpServer } = sdk("@modelcontextprotocol/sdk/server/mcp.js");
export const { StreamableHTTPServerTransport } = sdk("@modelcontextprotocol/sdk/server/streamableHttp.js");

async function listen() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return [server, `http://127.0.0.1:${server.address().port}`];
}
export const [authorization, issuer] = await listen();
export const [mcp, origin] = await listen();
export const resource = `${origin}/mcp`;

// Returns a provider that gives tokens for the resource. The caller passes it the requests of the authorization server.
export function newProvider(settings) {
  return new Provider(issuer, {
    scopes: ["openid", "offline_access", "notes"],
    features: {
      deviceFlow: { enabled: true },
      registration: { enabled: true },
      revocation: { enabled: true },
      resourceIndicators: { getResourceServerInfo: () => ({ scope: "notes", audience: resource }) },
    },
    ...settings,
  });
}
