name: wc
version: 1.0.0
description: Count the lines, words and bytes of a file in the workspace.
capabilities:
  files: [{path: /workspace, access: read}]
