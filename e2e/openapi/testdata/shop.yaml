# An API with one operation for each thing that a request can need.
openapi: 3.0.3
info: {title: The Shop API v2, version: 2.10}
servers: [{url: "https://{region}.shop.example/v2", variables: {region: {default: eu}}}]
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
    login: {type: http, scheme: basic}
    api-key: {type: apiKey, in: query, name: key}
    crumb: {type: apiKey, in: cookie, name: session}
  schemas:
    Item:
      type: object
      required: [id, name]
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string}
        note: {type: string, nullable: true}
        stock: {type: integer, minimum: 0, exclusiveMinimum: true}
        parts: {type: array, items: {$ref: "#/components/schemas/Item"}}
    File: {type: string, format: binary}
paths:
  /items:
    get:
      operationId: items/list
      tags: [items]
      parameters:
        - {name: page, in: query, schema: {type: integer}}
        - {name: ids, in: query, schema: {type: array, items: {type: integer}}}
        - {name: owner, in: query, schema: {type: string}}
        - {name: "filter[name]", in: query, schema: {type: string}}
        - {name: extra, in: query, schema: {type: object}}
        - {name: X-Trace, in: header, schema: {type: string}}
        - {name: Host, in: header, schema: {type: string}}
        - {name: theme, in: cookie, schema: {type: string}}
    post:
      operationId: createItem
      tags: [items]
      requestBody: {required: true, content: {application/xml: {}, application/json: {schema: {$ref: "#/components/schemas/Item"}}}}
  /items/{name}:
    parameters: [{name: name, in: path, required: true, schema: {}}]
    get: {parameters: [{name: name, in: query, schema: {type: string}}]}
    put:
      operationId: renameItem
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Item"}}}}
    delete: {operationId: deleteItem, tags: [items]}
  /orders:
    post:
      operationId: order
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {properties: {to: {type: string}, skus: {type: array, items: {type: string}}, meta: {type: object}, gift: {type: object}, loose: {type: object}}}
            encoding: {meta: {style: deepObject, explode: true}, loose: {explode: true}}
  /photos:
    post:
      operationId: addPhotos
      requestBody:
        content:
          multipart/form-data:
            schema: {properties: {caption: {type: string}, place: {type: object}, photos: {type: array, items: {$ref: "#/components/schemas/File"}}}}
    put:
      operationId: putPhoto
      servers: [{url: "https://uploads.shop.example"}]
      security: [{token: []}]
      requestBody: {required: true, content: {"image/*": {schema: {$ref: "#/components/schemas/File"}}}}
    get:
      operationId: getPhoto
      responses: {200: {description: The photo., content: {image/png: {}}}}
  /account:
    get: {operationId: account, security: [{token: []}, {login: []}, {api-key: [], crumb: []}]}
