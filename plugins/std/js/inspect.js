// Evaluates to a function that shows a value much as Node's console does, but whole.
(() => {
  const width = 100;
  const quote = JSON.stringify;

  function describeError(error) {
    const places = String(error.stack).split("\n").map((line) => /^\s*at (?:(.*) \()?script:(\d+):/.exec(line)).filter(Boolean);
    const frames = places.slice(0, 8).map(([, name, line]) => `\n    at ${name ? name + ", " : ""}line ${line}`);
    return String(error) + frames.join("");
  }

  function layOut(open, items, close, indent) {
    if (items.length === 0) return open + close;
    const line = items.join(", ");
    if (line.length + indent.length <= width && !line.includes("\n")) return `${open} ${line} ${close}`;
    const rows = [];
    for (const item of items) {
      const fits = open.endsWith("[") && rows.length > 0 && item.length < 20 && rows[rows.length - 1].length + item.length < width;
      if (fits) rows[rows.length - 1] += ", " + item;
      else rows.push(indent + "  " + item);
    }
    return `${open}\n${rows.join(",\n")}\n${indent}${close}`;
  }

  function show(value, outer, indent) {
    switch (typeof value) {
      case "string": return quote(value);
      case "bigint": return value + "n";
      case "function": return `[Function: ${value.name || "anonymous"}]`;
      case "object": if (value !== null) break;
      default: return Object.is(value, -0) ? "-0" : String(value);
    }
    if (outer.includes(value)) return "[Circular]";
    if (outer.length >= 50) return "[...]";
    if (value instanceof Error) return describeError(value);
    if (value instanceof Date) return isNaN(value) ? "Invalid Date" : value.toISOString();
    if (value instanceof RegExp) return String(value);

    const path = [...outer, value];
    const inner = (item) => show(item, path, indent + "  ");
    const kind = Object.getPrototypeOf(value)?.constructor?.name || "Object";
    if (Array.isArray(value)) return layOut("[", Array.from(value, inner), "]", indent);
    if (ArrayBuffer.isView(value)) return layOut(`${kind}(${value.length}) [`, Array.from(value, inner), "]", indent);
    if (value instanceof Set) return layOut(`Set(${value.size}) {`, Array.from(value, inner), "}", indent);
    if (value instanceof Map) {
      return layOut(`Map(${value.size}) {`, Array.from(value, ([key, item]) => `${inner(key)} => ${inner(item)}`), "}", indent);
    }
    const members = Object.keys(value).map((key) => `${/^[A-Za-z_$][\w$]*$/.test(key) ? key : quote(key)}: ${inner(value[key])}`);
    return layOut(kind === "Object" ? "{" : kind + " {", members, "}", indent);
  }

  return (value) => (typeof value === "string" ? value : show(value, [], ""));
})();
