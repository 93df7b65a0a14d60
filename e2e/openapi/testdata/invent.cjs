// Invents arguments for tools from their input schemas, as a model would. For each schema it prints some values with
// only what is required, and some with every property.
// Usage: node invent.cjs NODE_MODULES <SCHEMAS
const { readFileSync } = require("node:fs");
const { createRequire } = require("node:module");

const { JSONSchemaFaker: faker } = createRequire(`${process.argv[2]}/`)("json-schema-faker");

let seed = 1;
function random() {
  seed = (seed * 48271) % 2147483647;
  return seed / 2147483647;
}

const formats = { url: "https://example.com/", byte: "YWJj", duration: "P3W", "relative-json-pointer": "0/a" };
for (const [name, value] of Object.entries(formats)) faker.format(name, () => value);

/** The library ignores exclusive bounds. */
function withInclusiveBounds(_, value) {
  if (typeof value?.exclusiveMinimum === "number") value.minimum = value.exclusiveMinimum + 1;
  if (typeof value?.exclusiveMaximum === "number") value.maximum = value.exclusiveMaximum - 1;
  return value;
}

function invent(schema, everything) {
  faker.option({ random, requiredOnly: !everything, alwaysFakeOptionals: everything, fillProperties: false, minItems: 1, maxItems: 2 });
  faker.option({ minLength: 1, defaultRandExpMax: 3, failOnInvalidFormat: false, failOnInvalidTypes: false });
  return Array.from({ length: 6 }).flatMap(() => {
    try {
      return [faker.generate(structuredClone(schema))];
    } catch {
      return [];
    }
  });
}

const schemas = JSON.parse(readFileSync(0, "utf8"), withInclusiveBounds);
console.log(JSON.stringify(Object.fromEntries(Object.entries(schemas).map(([key, s]) => [key, [invent(s, false), invent(s, true)]]))));
