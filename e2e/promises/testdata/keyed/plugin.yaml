name: keyed
version: 1.0.0
license: MIT
settings: {base_url: {type: url}}
capabilities:
  hosts: ["{base_url}"]
  secrets: [{name: API_KEY, hosts: ["{base_url}"], in: ["header:X-Key", "query:key"]}]
tools:
  - name: ask
    description: Sends the key.
    shell: [sh, -c, 'curl -sS -H "X-Key: $API_KEY" http://127.0.0.1:28417/key']
