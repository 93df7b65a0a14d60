name: fetch
version: 1.1.0
description: Read web pages as Markdown.
capabilities:
  hosts: ["*"]
settings:
  user_agent: {description: The User-Agent header to send in place of the plugin's own.}
