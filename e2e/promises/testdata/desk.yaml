openapi: 3.1.0
info: {title: desk, version: 1.0.0}
servers: [{url: "https://desk.example.com"}]
security: [{key: []}]
components: {securitySchemes: {key: {type: apiKey, in: header, name: X-Key}}}
paths:
  /tickets/{id}:
    get:
      operationId: getTicket
      summary: Returns a ticket.
      parameters: [{name: id, in: path, required: true, schema: {type: integer}}]
      responses: {"200": {description: The ticket.}}
