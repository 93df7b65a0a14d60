// The tool js-run, which runs a script. The script can reach nothing but halter's other tools, and those only with a grant.
import { serve } from "../../../js/core/serve";
import { execute } from "./execute";
import { localeNotes } from "./locale";
import { Page } from "./page";
import { pagingNotes } from "./tools";

interface Arguments {
  code: string;
  input?: string | null;
  offset?: number | null;
  limit?: number | null;
}

const defaultLimit = 20_000;

const run = {
  name: "run",
  description:
    "Run JavaScript and get what it logs to the console, then the value of its last expression. " +
    "Use it for exact arithmetic, counting, sorting, regular expressions and reshaping data. " +
    "It has modern syntax, BigInt, await, setTimeout, atob, btoa, TextEncoder and TextDecoder. " +
    "It has no files, network, modules or Intl, its time zone is UTC, and nothing is kept between calls. " +
    "It is somewhat slower than Python: keep loops under 30 million turns. " +
    "If the user has granted it, a script can loop over other tools and filter their results: " +
    "`await tools.call(name, args)` gives a tool's structured result, its parsed JSON or else its text, and rejects on a failure. " +
    "`tools.pages` gives an array of all pages, `tools.result` the whole MCP result, `tools.search(words)` finds tools, " +
    "and `tools.types(...names)` gives their TypeScript types.",
  inputSchema: {
    type: "object",
    properties: {
      code: {
        type: "string",
        description: "The script. Its last expression is the result.",
        minLength: 1,
        maxLength: 1_000_000,
      },
      input: {
        type: "string",
        description: "Data for the script, which reads this string as the variable input. Use JSON.parse(input) for JSON.",
      },
      offset: {
        type: "integer",
        description: "The byte of the answer to start at. A cut answer ends with the offset of its next page.",
        default: 0,
        minimum: 0,
        maximum: 2_000_000_000,
      },
      limit: {
        type: "integer",
        description: "The most bytes to return.",
        default: defaultLimit,
        minimum: 100,
        maximum: 500_000,
      },
    },
    required: ["code"],
  },
  annotations: { readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: false },
};

// The script may replace any global, or give every object a toJSON.
const { stringify } = JSON;

async function callTool({ request }: { request: { arguments: Arguments } }): Promise<string> {
  const { code, input, offset, limit } = request.arguments;
  const page = new Page(offset ?? 0, limit ?? defaultLimit);
  const { text, isError } = page.end(await execute(code, input ?? "", page));
  return `{"content":[{"type":"text","text":${stringify((text + localeNotes() + pagingNotes()).toWellFormed())}}],"isError":${isError}}`;
}

serve({ list_tools: () => ({ tools: [run] }), call_tool: callTool });
