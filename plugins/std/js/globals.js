// Evaluates to a function that adds the globals which scripts expect beyond the language itself.
(host) => {
  const { inspect, print, full } = host;

  function log(...values) {
    if (full()) return;
    const words = [];
    if (typeof values[0] === "string" && values.length > 1) {
      const convert = { d: Number, i: parseInt, f: parseFloat, j: JSON.stringify, c: () => "" };
      words.push(values.shift().replace(/%([sdifjoOc%])/g, (whole, verb) => {
        if (verb === "%") return "%";
        return values.length === 0 ? whole : inspect((convert[verb] ?? inspect)(values.shift()));
      }));
    }
    print([...words, ...values.map(inspect)].join(" ") + "\n");
  }

  const started = new Map();
  const console = {
    log, info: log, debug: log, warn: log, error: log, trace: log, group: log,
    groupEnd() {},
    dir: (value) => log(value),
    table: (value) => log(value),
    assert: (holds, ...values) => void (holds || log("Assertion failed", ...values)),
    time: (label = "default") => void started.set(label, Date.now()),
    timeEnd: (label = "default") => log(`${label}: ${Date.now() - started.get(label)}ms`),
  };

  // Timers are ordered on a clock of their own, so that a slow machine cannot reorder them.
  const timers = new Map();
  let lastTimer = 0;
  let clock = 0;
  const schedule = (repeats) => (run, delay, ...values) => {
    delay = Math.max(Number(delay) || 0, 1);
    timers.set(++lastTimer, { run: () => run(...values), due: clock + delay, every: repeats && delay });
    return lastTimer;
  };
  const cancel = (id) => void timers.delete(id);

  function RunTimer() {
    let id, next;
    for (const [key, timer] of timers) {
      if (!next || timer.due < next.due) [id, next] = [key, timer];
    }
    if (!next) return false;
    host.sleep(next.due - clock);
    clock = next.due;
    if (next.every) next.due += next.every;
    else timers.delete(id);
    next.run();
    return true;
  }

  const bytesOf = (data) => (ArrayBuffer.isView(data) ? data.buffer.slice(data.byteOffset, data.byteOffset + data.byteLength) : data);
  const absent = (name, advice) => () => { throw new Error(`${name} is not available: ${advice}`); };
  const origin = Date.now();

  Object.assign(globalThis, {
    console,
    input: host.input,
    setTimeout: schedule(false), setInterval: schedule(true), clearTimeout: cancel, clearInterval: cancel,
    queueMicrotask: (run) => void Promise.resolve().then(run),
    performance: { now: () => Date.now() - origin },
    btoa(text) {
      if (/[^\0-\xff]/.test(text)) throw new Error("btoa takes only Latin-1; encode the text with TextEncoder first");
      return host.toBase64(Uint8Array.from(String(text), (c) => c.charCodeAt(0)).buffer);
    },
    atob: (text) => Array.from(new Uint8Array(host.fromBase64(String(text).replace(/\s|=+\s*$/g, ""))), (c) => String.fromCharCode(c)).join(""),
    TextEncoder: class TextEncoder {
      encode(text = "") { return new Uint8Array(host.toUTF8(String(text))); }
    },
    TextDecoder: class TextDecoder {
      constructor(encoding = "utf-8") {
        if (!/^utf-?8$/i.test(encoding)) throw new RangeError("TextDecoder reads only UTF-8");
      }
      decode(data) { return host.fromUTF8(bytesOf(data)); }
    },
    require: absent("require", "there are no modules here; write a plain script"),
    fetch: absent("fetch", "there is no network here; pass the data as input"),
  });
  return { Format: inspect, RunTimer };
};
