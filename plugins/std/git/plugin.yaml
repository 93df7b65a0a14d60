name: git
version: 1.1.0
description: Read the history and the changes of the workspace's git repositories, with no shell.
capabilities:
  files: [{path: /workspace, access: read}]
limits: {memory: 1GiB}
