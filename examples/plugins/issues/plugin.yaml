name: issues
version: 1.0.0
description: List and open issues on GitHub or GitHub Enterprise Server.
capabilities:
  hosts: ["{base_url}"]
  secrets: [{name: GITHUB_TOKEN, hosts: ["{base_url}"]}]
settings:
  base_url: {type: url, required: true, description: "The API's address, such as https://api.github.com."}
