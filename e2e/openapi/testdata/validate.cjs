// Checks recorded requests against their OpenAPI documents with Prism, and prints what it finds wrong.
// Usage: node validate.cjs NODE_MODULES <REQUESTS
const { readFileSync } = require("node:fs");
const { parse } = require("node:querystring");

const prism = `${process.argv[2]}/@stoplight/prism-http/dist`;
const { getHttpOperationsFromSpec } = require(prism);
const { validateInput, validateSecurity } = require(`${prism}/validator`);

function problemsOf(resource, { method, target, headers, body }) {
  const [path, query = ""] = target.split("?");
  const isJSON = /json/.test(headers["content-type"] ?? "") && body !== "";
  const element = { method, headers, url: { path, query: parse(query) }, body: isJSON ? JSON.parse(body) : body || undefined };
  try {
    const found = [validateInput({ resource, element }), validateSecurity({ resource, element })].flatMap((either) => either.left ?? []);
    // A lower severity is a note, such as that a parameter is deprecated.
    return found.filter(({ severity }) => severity === 0).map(({ message }) => message);
  } catch (error) {
    return [`the validator failed: ${error.message}`];
  }
}

async function main() {
  const problems = [];
  for (const [document, requests] of Object.entries(JSON.parse(readFileSync(0, "utf8")))) {
    // Prism accepts no body at all if a document of version 2.0 does not name its type.
    const operations = await getHttpOperationsFromSpec({ consumes: ["application/json"], ...JSON.parse(readFileSync(document, "utf8")) });
    for (const request of requests) {
      const resource = operations.find(({ method, path }) => `${method.toUpperCase()} ${path}` === request.operation);
      const found = resource ? problemsOf(resource, request) : ["the validator does not know the operation"];
      if (found.length > 0) problems.push({ document, operation: request.operation, problem: found.join("; "), sent: request });
    }
  }
  console.log(JSON.stringify(problems));
}

main();
