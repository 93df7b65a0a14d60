// What a program gets from halter, other than the network and files.

import { call } from "./native";

/** Returns the plugin's settings, and the placeholder of each of its secrets, or its value if that is revealed. */
export function settings(): Record<string, string> {
  return call("settings");
}

/** Notes that the program needs a setting that it lacks. If the call then fails, halter says how to set it. */
export function missingSetting(name: string): void {
  call("settings.missing", name);
}

/** Returns the entry's path under /package, followed by the server's arguments. */
export function args(): string[] {
  return call("args");
}

export function log(level: "debug" | "info" | "warn" | "error", text: string): void {
  call("log", level, text);
}

/** Returns secure random bytes. A program that draws them while it starts is started anew for every call. */
export function random(length: number): Uint8Array {
  return call("random", length);
}

/** Fails the call and discards the instance. The reason becomes part of the error. */
export function exit(code: number, reason?: string): never {
  return call("exit", code, reason) as never;
}

/** Fails the call with a reason of the layer's own, and discards the instance. */
export function fail(reason: string): never {
  return call("loop.abort", undefined, reason) as never;
}

let cutOff: (() => void) | undefined;

/** Sets the listener for a host function that fails because its call was cancelled or has timed out. */
export function onCutOff(listener: () => void): void {
  cutOff = listener;
}

/**
 * Calls a host function, such as notify_progress or create_elicitation, and waits for it. Its input and output are
 * sent as JSON. An error of the function ends the call.
 */
export function hostFunction<T = unknown>(name: string, input?: unknown): T {
  const sent = input === undefined ? undefined : JSON.stringify(input);
  try {
    const output = call<string>("function", name, sent);
    return (output === "" ? undefined : JSON.parse(output)) as T;
  } catch (error) {
    if (Object(error).code === "ECANCELED") cutOff?.();
    throw error;
  }
}

/** The variables that the plugin keeps between the calls of a session. Setting one to "" removes it. */
export const variables = {
  get: (name: string): string | undefined => call<string>("variable.get", name) || undefined,
  set: (name: string, value: string): void => void call("variable.set", name, value),
};

/** Runs the user's code, and returns its exports. As in Node, the module's body runs as a promise job. */
export async function runMain<T = Record<string, unknown>>(): Promise<T> {
  await undefined;
  const evaluated = __halterHost('load "main"');
  if (typeof evaluated === "string") throw new Error("the program has no main module");
  return evaluated as T;
}

/** Matches a frame of the code that runs a program, which tells its author nothing. */
const runnerFrame = /\((core|sdk|server)\/[\w-]+:\d+:\d+\)$|at __halterHost /;

/** Matches any frame of the layer or the engine. These are shown only if the program has no frame of its own. */
const layerFrame = /(\(|^ +at )((core|sdk|server|node|web|packages|npm)\/[^\s:]+:\d+:\d+|native)\)?$/;

/** Describes whatever was thrown. The frames of an error name the lines of the source. */
export function trace(thrown: unknown): string {
  try {
    if (!(thrown instanceof Error)) return typeof thrown === "object" ? JSON.stringify(thrown) : String(thrown);
    const frames = String(thrown.stack ?? "")
      .split("\n")
      .filter((line) => line.startsWith("    at ") && !runnerFrame.test(line));
    const ofProgram = frames.filter((line) => !layerFrame.test(line));
    const shown = ofProgram.length > 0 ? ofProgram : frames;
    return [String(thrown), call<string>("trace", undefined, shown.join("\n"))].join("\n").trimEnd();
  } catch {
    return "a value that cannot be shown";
  }
}
