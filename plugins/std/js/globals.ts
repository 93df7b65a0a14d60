// The globals that scripts expect beyond the language itself.
import { decodeUTF8, encodeUTF8 } from "../../../js/web/utf8";
import { consoleFor } from "./console";
import "./locale";
import type { Page } from "./page";
import { timerGlobals } from "./timers";
import { tools } from "./tools";

const engine = { atob, btoa };

function absent(name: string, advice: string): () => never {
  return () => {
    throw new Error(`${name} is not available: ${advice}`);
  };
}

export const noModules = "there are no modules here; write a plain script";

const globals = {
  ...timerGlobals,
  tools,
  queueMicrotask: (run: () => void): void => void Promise.resolve().then(run),
  btoa(text: string): string {
    if (/[\u0100-\uffff]/.test(text)) throw new Error("btoa takes only Latin-1; encode the text with TextEncoder first");
    return engine.btoa(text);
  },
  atob: (text: string): string => engine.atob(String(text).replace(/\s|=+\s*$/g, "")),
  TextEncoder: class TextEncoder {
    encode(text = ""): Uint8Array {
      return encodeUTF8(String(text));
    }
  },
  TextDecoder: class TextDecoder {
    constructor(encoding = "utf-8") {
      if (!/^utf-?8$/i.test(encoding)) throw new RangeError("TextDecoder reads only UTF-8");
    }
    decode(data: ArrayBuffer | ArrayBufferView): string {
      const view = ArrayBuffer.isView(data) ? data : new DataView(data);
      return decodeUTF8(new Uint8Array(view.buffer, view.byteOffset, view.byteLength));
    }
  },
  require: absent("require", noModules),
  fetch: absent("fetch", "there is no network here; pass the data as input"),
};

/** Gives the script its globals, and takes away those that lead to halter. */
export function install(input: string, page: Page): void {
  for (const name of ["__halterHost", "__halterRequire", "setImmediate", "clearImmediate"]) {
    if (!Reflect.deleteProperty(globalThis, name)) throw new Error(`cannot hide ${name} from the script`);
  }
  const origin = Date.now();
  const performance = { now: (): number => Date.now() - origin };
  Object.assign(globalThis, globals, { console: consoleFor(page), input, performance });
}
