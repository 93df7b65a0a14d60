// Writes a tool's schemas as a TypeScript declaration, which is shorter than JSON Schema and easier to write code against.

export interface Tool {
  name: string;
  description?: string;
  inputSchema?: Schema;
  outputSchema?: Schema;
}

interface Schema {
  $ref?: string;
  type?: string | string[];
  description?: string;
  const?: unknown;
  enum?: unknown[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  allOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  required?: string[];
}

const { stringify } = JSON;
const maxDepth = 8;

export function declarationOf({ name, description, inputSchema = {}, outputSchema }: Tool): string {
  const output = outputSchema ? typeOf(outputSchema, [outputSchema], "  ") : "unknown";
  const args = `args${inputSchema.required?.length ? "" : "?"}: ${typeOf(inputSchema, [inputSchema], "  ")}`;
  return `${comment(description, "  ")}  call(name: ${stringify(name)}, ${args}): Promise<${output}>;`;
}

function comment(text: string | undefined, indent: string): string {
  return typeof text === "string" && text !== "" ? `${indent}/** ${text.replaceAll("*/", "* /").replace(/\s+/g, " ").trim()} */\n` : "";
}

/** `path` holds the root, and then each schema that a reference has led to on the way here. */
function typeOf(schema: Schema | boolean | undefined, path: Schema[], indent: string): string {
  if (typeof schema !== "object" || schema === null) return schema === false ? "never" : "unknown";
  if (indent.length > 2 * maxDepth) return "unknown";
  if (schema.$ref) {
    const steps = schema.$ref.split("/").slice(1);
    const target: Schema = steps.reduce((at, step) => Object(at)[step.replaceAll("~1", "/").replaceAll("~0", "~")], path[0]);
    return path.includes(target) ? "unknown" : typeOf(target, [...path, target], indent);
  }
  const values = "const" in schema ? [schema.const] : schema.enum;
  if (values) return values.map((value) => stringify(value)).join(" | ") || "never";
  const each = (branches: Schema[] = []): string[] => [...new Set(branches.map((branch) => typeOf(branch, path, indent)))];
  const own = [schema.type ?? (schema.properties ? "object" : [])].flat().map((type) => named(type, schema, path, indent));
  const parts = [own.join(" | "), each(schema.anyOf ?? schema.oneOf).join(" | "), ...each(schema.allOf)].filter((part) => part !== "");
  return parts.length > 1 ? parts.map((part) => `(${part})`).join(" & ") : (parts[0] ?? "unknown");
}

function named(type: string, schema: Schema, path: Schema[], indent: string): string {
  if (type === "array") return `Array<${typeOf(schema.items, path, indent)}>`;
  if (type !== "object") return type === "integer" ? "number" : type;
  const inner = `${indent}  `;
  const members = Object.entries(schema.properties ?? {}).map(([name, property]) => {
    const key = (/^[A-Za-z_$][\w$]*$/.test(name) ? name : stringify(name)) + (schema.required?.includes(name) ? "" : "?");
    return `${comment(property.description, inner)}${inner}${key}: ${typeOf(property, path, inner)};\n`;
  });
  return members.length > 0 ? `{\n${members.join("")}${indent}}` : `Record<string, ${typeOf(schema.additionalProperties, path, inner)}>`;
}
