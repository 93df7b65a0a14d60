// Sends a request with the credentials that the plugin was granted, and waits when the server asks for that.
import { missingSetting } from "../core/host";
import { type Request, type Response, send } from "../core/http";
import { setTimeout } from "../core/loop";
import { headerOf } from "./reply";
import { type Draft, withCredentials } from "./request";
import { type Credential, type Operation, secrets } from "./table";

type Settings = Record<string, string>;

const maxTries = 4;
/** The most milliseconds that one call waits for a rate limit. */
const patience = 15_000;

/** Returns the sets of credentials to try, in order. The last may be empty. */
function choices({ security = [] }: Operation, settings: Settings): Credential[][] {
  const granted = security.filter((set) => set.length > 0 && set.every(({ secret }) => settings[secret]));
  // Some documents, such as GitHub's, name no credentials. A secret that the user has granted anyway is the API's key.
  const own = Object.keys(settings).find((name) => settings[name].startsWith("halter_secret_") && !secrets().includes(name));
  if (own) {
    const name = settings.key_header || "Authorization";
    granted.push([{ secret: own, in: "header", name, scheme: name.toLowerCase() === "authorization" ? "Bearer" : undefined }]);
  }
  const optional = !own && security.some((set) => set.length === 0);
  return granted.length === 0 || optional ? [...granted, []] : granted;
}

export async function sendWithCredentials(draft: Draft, operation: Operation, settings: Settings): Promise<Response> {
  let unset: unknown;
  for (const credentials of choices(operation, settings)) {
    try {
      const response = await sendKeepingMethod(withCredentials(draft, credentials, settings));
      if (credentials.length === 0 && (response.status === 401 || response.status === 403)) {
        for (const { secret } of operation.security?.[0] ?? []) missingSetting(secret);
      }
      return response;
    } catch (error) {
      // halter has sent nothing if a granted secret has no value, so another set may do.
      if (!/^the secret \S+ is not set/.test((error as Error).message)) throw error;
      unset ??= error;
    }
  }
  throw unset;
}

/** Returns how many milliseconds the server wants a client to wait, if it says so. */
export function retryAfter(response: Response): number | undefined {
  const header = headerOf(response, "retry-after");
  const wait = /^\d+(\.\d+)?$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}

/** After a 301 or a 302, following a redirect would turn the request into a GET, and lose what it was to do. */
async function sendKeepingMethod(request: Request): Promise<Response> {
  if (request.method === "GET" || request.method === "HEAD") return sendPatiently(request);
  const response = await sendPatiently({ ...request, redirect: "manual" });
  return response.status === 307 || response.status === 308 ? sendPatiently(request) : response; // These two mean that nothing was done.
}

/** A server that answers 429 has not acted on the request, so any method may be sent again. */
async function sendPatiently(request: Request): Promise<Response> {
  for (let tries = 1, waited = 0; ; tries++) {
    const exchange = send(request);
    const response = await exchange.response;
    const wait = retryAfter(response) ?? 250 * 2 ** tries;
    waited += wait;
    if (response.status !== 429 || tries === maxTries || waited > patience) return response;
    exchange.cancel();
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
}
