require("tiny-mcp")({ version: () => `noted ${require("./package.json").version}` });
