openapi: 3.1.0
info: {title: Pull requests on GitHub, version: "1"}
servers: [{url: "https://api.github.com"}]
security: [{GITHUB_TOKEN: []}]
components:
  securitySchemes:
    GITHUB_TOKEN: {type: http, scheme: bearer}
paths:
  /repos/{owner}/{repo}/pulls:
    parameters:
      - {name: owner, in: path, required: true, schema: {type: string}}
      - {name: repo, in: path, required: true, schema: {type: string}}
    get:
      operationId: list_pull_requests
      summary: List the open pull requests.
      parameters:
        - {name: head, in: query, description: "Only those of one branch, written as OWNER:BRANCH.", schema: {type: string}}
    post:
      operationId: open_pull_request
      summary: Open a pull request for a branch that has been pushed.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              required: [title, head, base]
              properties:
                title: {type: string}
                head: {type: string, description: The branch with the changes.}
                base: {type: string, description: The branch to merge them into.}
                body: {type: string, description: "The description, in Markdown."}
