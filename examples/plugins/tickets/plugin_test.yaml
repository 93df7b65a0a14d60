secrets: {DESK_TOKEN: test-token}
cases:
  - name: finds the open tickets
    tool: find
    arguments: {state: open}
    http:
      - request: {url: "https://desk.example.com/api/tickets?state=open", headers: {Authorization: Bearer test-token}}
        reply: {json: [{id: 7, title: The printer is on fire}]}
    expect: {contains: [The printer is on fire]}
  - name: reports a refusal
    tool: open
    arguments: {title: The printer is on fire}
    http:
      - request: {method: POST, url: "https://desk.example.com/api/tickets", json: {title: The printer is on fire}}
        reply: {status: 409, body: Ticket 7 has that title.}
    expect: {error: true, contains: ["409", Ticket 7]}
