openapi: 3.1.0
info: {title: Help desk, version: "1"}
servers: [{url: "https://desk.example.com/api"}]
security: [{DESK_TOKEN: []}]
components:
  securitySchemes:
    DESK_TOKEN: {type: http, scheme: bearer}
paths:
  /tickets:
    get:
      operationId: listTickets
      tags: [tickets]
      parameters:
        - {name: state, in: query, schema: {enum: [open, closed]}}
    post:
      operationId: createTicket
      tags: [tickets]
      summary: Open a support ticket.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              required: [title]
              properties:
                title: {type: string}
                urgent: {type: boolean}
  /accounts/{id}:
    delete:
      operationId: deleteAccount
      tags: [accounts]
