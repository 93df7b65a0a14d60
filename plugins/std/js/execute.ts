// Runs a script with its timers and its calls of tools, and prints its console and its value.
import { clearTimeout, onRejectionHandled, onUnhandledRejection, setImmediate, setTimeout } from "../../../js/core/loop";
import { install, noModules } from "./globals";
import { inspect } from "./inspect";
import type { Page } from "./page";
import { evaluate, prepare } from "./script";
import { nextTimer, passTime } from "./timers";
import { awaitsTools } from "./tools";

// The script may replace any global.
const EnginePromise = Promise;
const withResolvers = <T>(): PromiseWithResolvers<T> => EnginePromise.withResolvers<T>();
const { now } = Date;

/** The reasons of the rejections that nothing has handled. A script may handle one at any time until it ends. */
const rejected = new Map<unknown, unknown>();
onUnhandledRejection((reason, promise) => Boolean(rejected.set(promise, reason)));
onRejectionHandled((promise) => void rejected.delete(promise));

/** Returns the description of a failure, or undefined if there was none. */
export async function execute(code: string, input: string, page: Page): Promise<string | undefined> {
  const script = prepare(code);
  if ("failure" in script) return script.failure;
  install(input, page);
  try {
    let value = evaluate(script.text);
    let pending = value instanceof EnginePromise;
    if (value instanceof EnginePromise) {
      // If the promise is rejected, so is the one that `then` returns, and nothing handles that.
      value.then((result) => {
        value = result;
        pending = false;
      });
    }
    await runTimers();
    for (const reason of rejected.values()) throw reason;
    if (pending) return "the script waits for a promise that nothing will settle";
    if (value !== undefined) page.print(`${inspect(value)}\n`);
    return undefined;
  } catch (thrown) {
    return uncaught(thrown);
  }
}

async function runTimers(): Promise<void> {
  for (;;) {
    await new EnginePromise((resolve) => setImmediate(resolve)); // All promise jobs run first.
    const timer = nextTimer();
    const { promise: woken, resolve: wake } = withResolvers<"tool" | "timer">();
    if (!awaitsTools(() => wake("tool")) && !timer) return;
    if (timer && timer.wait <= 0) {
      timer.run();
      continue;
    }
    const began = now();
    const alarm = timer && setTimeout(() => wake("timer"), Math.min(timer.wait, 2 ** 31 - 1));
    if ((await woken) === "timer") timer?.run();
    else passTime(Math.min(now() - began, timer?.wait ?? 0));
    clearTimeout(alarm);
  }
}

function uncaught(thrown: unknown): string {
  if (thrown instanceof RangeError && thrown.message === "Maximum call stack size exceeded") {
    return "RangeError: too many calls are nested";
  }
  if (thrown instanceof ReferenceError && thrown.message.startsWith("could not load module")) {
    return `Uncaught Error: import is not available: ${noModules}`;
  }
  try {
    return `Uncaught ${inspect(thrown).slice(0, 2000)}`;
  } catch {
    return "Uncaught a value that cannot be shown";
  }
}
