import {
  audio,
  elicit,
  elicitURL,
  embed,
  link,
  log,
  prompt,
  resource,
  resourceTemplate,
  resourceUpdated,
  roots,
  sample,
  secret,
  session,
  setting,
  shell,
  tool,
} from "halter";
import { z } from "zod";

const person = z.object({
  name: z
    .string()
    .describe("Whom to greet.")
    .refine((name) => name !== "nobody", "must be somebody"),
  times: z.number().int().min(1).default(1),
});

tool({ name: "greet", description: "Greet someone.", input: person, readOnly: true }, (input) => {
  // @ts-expect-error: The argument has the schema's type.
  input.name satisfies number;
  return `${setting("greeting")}, ${input.name}`.repeat(input.times);
});

const length = z.object({ length: z.number() });

tool({ name: "measure", input: z.object({ text: z.string() }), output: length }, ({ text }) => ({
  length: text.length,
}));

// @ts-expect-error: The result must have the type of the output's schema.
tool({ name: "mismeasure", output: length }, () => ({ length: "long" }));

tool({ name: "same", input: { type: "object", properties: { value: {} }, required: ["value"] } }, ({ value }) => value);

tool({ name: "content" }, () => [
  "plain",
  audio(new Uint8Array([1, 2, 3]), "audio/wav"),
  embed("kit://bytes", new Uint8Array([255])),
  link({ uri: "kit://note" }),
]);

async function explode(): Promise<never> {
  await undefined;
  throw new RangeError("it broke"); // the line of the error
}

tool({ name: "fail" }, explode);

let inMemory = 0;

tool({ name: "count" }, () => {
  session.set("calls", (session.get<number>("calls") ?? 0) + 1);
  return [++inMemory, session.get("calls")];
});

tool({ name: "report" }, (_, call) => {
  call.progress(1, 2, "half");
  log("warning", { disk: "full" });
  resourceUpdated("kit://note");
});

tool({ name: "wait" }, (_, { progress, signal }) => {
  signal.onabort = () => session.set("aborted", true);
  progress(0);
  return new Promise((resolve) => setTimeout(resolve, 1e6));
});

tool({ name: "aborted" }, () => String(session.get("aborted")));

tool({ name: "ask" }, async () => {
  const answer = await elicit("Who are you?", z.object({ name: z.string() }));
  return answer.action === "accept" ? answer.content.name.toUpperCase() : answer.action;
});

tool({ name: "visit" }, async () => (await elicitURL({ id: "a", message: "Go.", url: "https://example.com" })).action);

tool({ name: "think" }, async () => (await sample({ messages: "The capital of France?", system: "Be brief." })).text);

tool({ name: "both" }, async () => {
  const [answer, folders] = await Promise.all([elicit("Go on?", { type: "object", properties: {} }), roots()]);
  return `${answer.action} ${folders.map(({ uri }) => uri)}`;
});

tool({ name: "fetch", input: z.object({ url: z.url() }) }, async ({ url }, { signal }) => {
  const response = await fetch(url, { headers: { Authorization: `Bearer ${secret("KIT_KEY")}` }, signal });
  return `${await response.text()} ${secret("KIT_KEY")}`;
});

tool({ name: "shout" }, async () => {
  const { exitCode, stdout, stderr } = await shell(["sh", "-c", "tr a-z A-Z; echo oh >&2; exit 3"], { stdin: "quiet" });
  return `${exitCode} ${stdout} ${stderr}`;
});

tool({ name: "grow" }, () => void tool({ name: "grown" }, () => "new"));

prompt(
  { name: "review", input: z.object({ tone: z.enum(["kind", "keen", "blunt"]), topic: z.string().default("it") }) },
  ({ tone, topic }) => [{ content: `Review ${topic}.` }, { role: "assistant", content: `I will be ${tone}.` }],
);

resource({ uri: "kit://note", mimeType: "text/plain" }, () => "a note");

resourceTemplate(
  { uriTemplate: "kit://{folder}/{+path}", complete: (_, typed, given) => [`${given.folder}/${typed}`] },
  ({ folder, path }) => ({ body: `${folder} has ${path}`, mimeType: "text/markdown" }),
);
