// A script's timers. They are ordered on a clock of their own, so that a slow machine cannot reorder them.

interface Timer {
  run(): void;
  due: number;
  /** The interval, or 0 for a timer that runs once. */
  every: number;
}

const timers = new Map<number, Timer>();
let lastId = 0;
let clock = 0;

function scheduler(repeats: boolean) {
  return (callback: (...values: unknown[]) => void, delay?: unknown, ...values: unknown[]): number => {
    const wait = Math.max(Number(delay) || 0, 1);
    timers.set(++lastId, { run: () => callback(...values), due: clock + wait, every: repeats ? wait : 0 });
    return lastId;
  };
}

function cancel(id: number): void {
  timers.delete(id);
}

export const timerGlobals = {
  setTimeout: scheduler(false),
  setInterval: scheduler(true),
  clearTimeout: cancel,
  clearInterval: cancel,
};

/** Moves the clock on by the time that the script has waited for a tool. */
export function passTime(ms: number): void {
  clock += ms;
}

/** Returns the next timer and the milliseconds to wait before running it, or undefined if no timer is left. */
export function nextTimer(): { run(): void; wait: number } | undefined {
  let first: [number, Timer] | undefined;
  for (const entry of timers) {
    if (!first || entry[1].due < first[1].due) first = entry;
  }
  if (!first) return undefined;
  const [id, timer] = first;
  function run(): void {
    if (!timers.has(id)) return; // A tool's result came at the same moment, and the script has cancelled the timer.
    clock = timer.due;
    if (timer.every) timer.due += timer.every;
    else timers.delete(id);
    timer.run();
  }
  return { run, wait: timer.due - clock };
}
