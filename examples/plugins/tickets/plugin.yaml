name: tickets
version: 1.0.0
description: Find and open support tickets.
openapi:
  document: openapi.yaml
  only: [tickets]
  tools:
    listTickets:
      name: find
      description: Find support tickets by their state. Use it before you open one, to avoid a duplicate.
    createTicket: {name: open}
