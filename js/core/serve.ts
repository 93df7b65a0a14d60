// Serves the exports of the second ABI, one call at a time.

import { onCutOff, trace } from "./host";
import { runFor, runTask } from "./loop";
import { call, operations } from "./native";
import { reseed } from "./random";

/** A call is stuck if nothing is pending that could finish it. */
type Listener = (why: "cancelled" | "timed out" | "stuck") => void;

/** Adds a listener that is called if the call ends without an answer. The guest then has a moment to clean up. */
export type Cancelled = (listener: Listener) => void;

/**
 * Answers one export. The answer is sent as JSON, except that a string is taken to be JSON already. An error fails
 * the call, and leaves the instance as it is.
 */
// biome-ignore lint/suspicious/noExplicitAny: Each handler declares the input of its own export.
export type Handler = (input: any, cancelled: Cancelled, inputText: string) => unknown;

type Outcome = ["loop.answer" | "loop.fail", string];

const { parse, stringify } = JSON;
let handlers: Record<string, Handler> | undefined;

/**
 * Declares the program's exports. The program has started once it has called this, and no ticks or promise jobs are
 * left. For a plugin with clean memory, that is the moment of the snapshot.
 */
export function serve(exports: Record<string, Handler>): void {
  handlers = exports;
}

runFor({
  finish(): boolean {
    if (handlers) call("loop.answer");
    return handlers !== undefined;
  },
  interrupt: (): void => call("loop.crash", undefined, "it was stopped while it started"),
  starve: (): void => call("loop.crash", undefined, "while it starts, it waits for something that can never happen"),
});

/** Begins a call. The engine then steps the loop until the call has its outcome. */
export function begin(name: string, input: string): void {
  const listeners: Listener[] = [];
  let outcome: Outcome | undefined;
  let interrupted = false;

  async function run(): Promise<void> {
    try {
      const handler = handlers?.[name];
      if (!handler) throw new Error(`the program does not serve ${name}`);
      const answer = await handler(parse(input), (listener) => void listeners.push(listener), input);
      outcome = ["loop.answer", typeof answer === "string" ? answer : stringify(answer ?? {})];
    } catch (error) {
      outcome = ["loop.fail", trace(error)];
    }
  }

  function tell(timedOut: boolean): void {
    for (const listener of listeners.splice(0)) listener(timedOut ? "timed out" : "cancelled");
  }

  reseed();
  // The function's error may end the call before the loop waits again, and the loop would then never hear the cause.
  onCutOff(() => tell(operations.poll(0).timedOut));
  runFor({
    finish(): boolean {
      if (!outcome) return false;
      operations.abandon();
      call(outcome[0], undefined, outcome[1]);
      return true;
    },
    // The first time, the program gets one more turn of the loop. The engine knows why the call ends.
    interrupt(timedOut: boolean): void {
      if (interrupted) outcome ??= ["loop.fail", ""];
      interrupted = true;
      operations.abandon();
      tell(timedOut);
    },
    starve(): void {
      const why = "no timer, request or other operation is pending";
      outcome = ["loop.fail", `the plugin waits for something that can never happen: ${why}`];
      for (const listener of listeners.splice(0)) runTask(() => listener("stuck"));
    },
  });
  runTask(run);
}
