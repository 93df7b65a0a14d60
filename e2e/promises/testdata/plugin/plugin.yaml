name: sample
version: 1.0.0
wasm: sample.wasm
state: call
capabilities: {hosts: [api.example.com]}
settings: {label: {type: string, default: first}}
skills: [skills/]
tools: [{name: echo, description: Returns its arguments., export: echo}]
