// Reads the files that a call uploads, and saves the replies that it downloads.
import { percentDecode } from "../web/percent";
import { encodeUTF8 } from "../web/utf8";
import { Refusal } from "./table";

export interface Upload {
  data: Uint8Array;
  name?: string;
  type?: string;
}

const typesByExtension: Record<string, string> = {
  csv: "text/csv",
  gif: "image/gif",
  html: "text/html",
  jpeg: "image/jpeg",
  jpg: "image/jpeg",
  json: "application/json",
  md: "text/markdown",
  pdf: "application/pdf",
  png: "image/png",
  svg: "image/svg+xml",
  txt: "text/plain",
  webp: "image/webp",
  xml: "application/xml",
  zip: "application/zip",
};

/** Most calls touch no file, so they do not load the module. */
function withFiles<T>(doing: string, use: (fs: typeof import("node:fs")) => T): T {
  require("../node/globals");
  try {
    return use(require("node:fs"));
  } catch (error) {
    throw new Refusal(`cannot ${doing}: ${(error as Error).message}`);
  }
}

const absolute = (path: string): string => (require("node:path") as typeof import("node:path")).resolve("/workspace", path);

/** Reads an argument that is a data: URL, a line that looks like a path, or else the file's own text. */
export function upload(value: string): Upload {
  const [head, type, base64] = /^data:([\w.+-]+\/[\w.+-]+)?(?:;[\w-]+=[^;,]*)*(;base64)?,/.exec(value) ?? [];
  if (head !== undefined) {
    const rest = value.slice(head.length);
    try {
      return { data: base64 ? Uint8Array.fromBase64(rest) : encodeUTF8(percentDecode(rest)), type };
    } catch {
      throw new Refusal("the data: URL of the file is not valid base64");
    }
  }
  if (!/^(\.{0,2}\/[^\n*/].*|[\w./-]+\.[A-Za-z]\w{0,4})$/.test(value)) return { data: encodeUTF8(value) };
  const name = value.slice(value.lastIndexOf("/") + 1);
  const extension = name.slice(name.lastIndexOf(".") + 1).toLowerCase();
  const known = Object.hasOwn(typesByExtension, extension) ? typesByExtension[extension] : undefined;
  return { data: withFiles(`upload ${value}`, (fs) => fs.readFileSync(absolute(value))), name, type: known };
}

/** Writes a reply to a new file as it arrives, and returns its size. */
export async function save(path: string, read: () => Promise<Uint8Array | null>): Promise<number> {
  const doing = `save the reply as ${path}`;
  const file = withFiles(doing, (fs) => fs.openSync(path, "wx"));
  let size = 0;
  let whole = false;
  try {
    for (let part = await read(); part; part = await read()) {
      const data = part;
      withFiles(doing, (fs) => fs.writeFileSync(file, data));
      size += data.length;
    }
    whole = true;
    return size;
  } finally {
    withFiles(doing, (fs) => {
      fs.closeSync(file);
      if (!whole) fs.unlinkSync(path);
    });
  }
}

/** Returns the absolute path at which a reply can be saved. It is called before the request, which may change something. */
export function destinationOf(argument: string): string {
  return withFiles(`save the reply as ${argument}`, (fs) => {
    const path = absolute(argument);
    if (/^\/(tmp|home\/plugin|package)(\/|$)/.test(path)) throw new Error("no other tool could read it there; give a path in /workspace");
    fs.closeSync(fs.openSync(path, "wx"));
    fs.unlinkSync(path);
    return path;
  });
}
