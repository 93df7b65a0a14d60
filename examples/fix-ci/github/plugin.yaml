name: github
version: 1.0.0
description: List and open pull requests on GitHub.
openapi:
  document: openapi.yaml
