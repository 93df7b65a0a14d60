// The order of ticks, promises, timers and immediates, and the objects that timers return.
import { AsyncLocalStorage } from "node:async_hooks";

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function order(title, run) {
  const seen = [];
  await new Promise((done) => setTimeout(() => run((name) => () => seen.push(name), done)));
  console.log(`${title}: ${seen.join(" ")}`);
}

await order("from a timer", (note, done) => {
  setTimeout(() => done(note("timer")()));
  setImmediate(note("immediate"));
  Promise.resolve().then(() => {
    note("promise")();
    process.nextTick(note("tick-from-promise"));
    queueMicrotask(note("microtask-from-promise"));
  });
  process.nextTick(() => {
    note("tick")();
    process.nextTick(note("tick-from-tick"));
  });
});

for (const schedule of [setTimeout, setImmediate]) {
  await order(`between two of ${schedule.name}`, (note, done) => {
    schedule(() => {
      note("first")();
      Promise.resolve().then(note("promise"));
      process.nextTick(note("tick"));
      clearTimeout(cleared);
      if (schedule === setImmediate) clearImmediate(cleared);
    });
    const cleared = schedule(note("cleared"));
    schedule(() => done(note("second")()));
  });
}

await order("by delay", (note, done) => {
  // A delay counts from when its timer is set, so they are set again if the machine stalled between two of them.
  for (;;) {
    const began = performance.now();
    const timers = [3, 0, 5, 1, 4, 2].map((step) => setTimeout(note(step), 100 * step));
    if (performance.now() - began < 50) break;
    for (const timer of timers) clearTimeout(timer);
  }
  clearTimeout(Number(setTimeout(note("cleared by number"), 50)));
  setTimeout(note("closed"), 50).close();
  setTimeout(done, 600);
});

await order("repeats", (note, done) => {
  let rounds = 0;
  const interval = setInterval(
    (word) => {
      note(word)();
      if (++rounds < 3) return;
      clearInterval(interval);
      const timer = setTimeout(() => {
        note("refreshed")();
        if (++rounds < 6) timer.refresh();
        else done();
      });
    },
    1,
    "round",
  );
});

const timer = setTimeout(() => console.log("an unreferenced timer kept the program running"), 20_000);
console.log(timer.hasRef(), timer.unref().hasRef(), timer.ref().hasRef(), timer.unref() === timer);
try {
  setTimeout("text");
} catch (error) {
  console.log(error.name, error.code);
}

process.on("uncaughtException", (error, origin) => console.log(origin, error.message));
setTimeout(() => {
  throw new Error("in a timer");
});
await sleep(20);
queueMicrotask(() => {
  throw new Error("in a microtask");
});
const handledInTime = Promise.reject(new Error("handled in time"));
Promise.reject(new Error("never handled"));
await null;
handledInTime.catch(() => {});
await sleep(20);

const storage = new AsyncLocalStorage();
const flow = (name, ms) =>
  storage.run(name, async () => {
    const seen = [];
    for (const wait of [() => 1, () => 2, () => 3, () => sleep(ms), () => 4, () => Promise.resolve(), () => sleep(ms)]) {
      await wait();
      seen.push(storage.getStore());
    }
    return seen.join("");
  });
console.log(await Promise.all([flow("a", 5), flow("b", 1), flow("c", 3)]), storage.getStore());
