import { createHash } from "node:crypto";
import fs from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import { prompt, session, tool } from "halter";

// Between them, the tools use the host's functions for files, hashes, compression, text, URLs and variables.
tool({ name: "add", description: "Adds a note, and returns all notes.", input: { type: "object" } }, ({ note }) => {
  fs.appendFileSync("/home/plugin/notes", `${note};`);
  return fs.readFileSync("/home/plugin/notes", "utf8");
});

tool({ name: "mix", description: "Works out a fixed text." }, () => {
  session.set("word", new TextDecoder("latin1").decode(gunzipSync(gzipSync(new Uint8Array([0x63, 0x61, 0x66, 0xe9])))));
  return [
    session.get("word"),
    createHash("sha256").update("abc").digest("hex").slice(0, 8),
    new URL("../b", "https://example.com/a/").href,
  ].join(" ");
});

prompt({ name: "begin" }, () => "Take a note.");
