name: jq
version: 1.0.0
description: Query and transform JSON and YAML with jq programs.
capabilities:
  files: [{path: /workspace, access: read}]
limits: {memory: 1GiB}
