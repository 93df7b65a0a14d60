openapi: 3.1.0
info:
  title: halter
  version: "1"
  description: >-
    The tools, plugins, sandboxes, runs, approvals, audit trail and memories of a halter server. Every
    route is subject to the caller's roles and the server's policy, exactly as a call over MCP is.
servers:
  - url: /api/v1
security:
  - bearer: []
paths:
  /openapi.json:
    get:
      operationId: showOpenAPI
      summary: This document
      responses:
        "200":
          description: The API in OpenAPI 3.1.
          content: {application/json: {schema: {type: object, required: [openapi, paths]}}}
        default: {$ref: "#/components/responses/Error"}
  /me:
    get:
      operationId: showCaller
      summary: Who the token says that the caller is
      responses:
        "200":
          description: The caller.
          content: {application/json: {schema: {$ref: "#/components/schemas/Caller"}}}
        default: {$ref: "#/components/responses/Error"}
  /tools:
    parameters: &session
      - $ref: "#/components/parameters/workspace"
      - $ref: "#/components/parameters/session"
    get:
      operationId: listTools
      summary: The tools that the caller may call
      responses:
        "200":
          description: The built-in tools, and then each plugin's.
          content:
            application/json:
              schema:
                type: object
                required: [tools]
                properties:
                  tools: {type: array, items: {$ref: "#/components/schemas/Tool"}}
        default: {$ref: "#/components/responses/Error"}
  /tools/{name}:
    parameters: *session
    post:
      operationId: callTool
      summary: Call a tool
      description: Closing the connection cancels the call.
      parameters:
        - {name: name, in: path, required: true, description: The tool's name or id., schema: {type: string}}
      requestBody:
        description: The tool's arguments. No body means none.
        content: {application/json: {schema: {type: object}}}
      responses:
        "200":
          description: >-
            The tool's result. A failure, a denial, wrong arguments and a wait for approval are
            results too, with isError.
          content: {application/json: {schema: {$ref: "#/components/schemas/Result"}}}
        default: {$ref: "#/components/responses/Error"}
  /plugins:
    parameters: *session
    get:
      operationId: listPlugins
      summary: The plugins of which the caller may call a tool
      responses:
        "200":
          description: By name, without their settings or any path of the host.
          content:
            application/json:
              schema:
                type: object
                required: [plugins]
                properties:
                  plugins: {type: array, items: {$ref: "#/components/schemas/Plugin"}}
        default: {$ref: "#/components/responses/Error"}
  /sandboxes:
    get:
      operationId: listSandboxes
      summary: The caller's sandboxes, and for a role with audit the tenant's
      responses:
        "200":
          description: Those of this server's home, and of every replica on Kubernetes, oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [sandboxes]
                properties:
                  sandboxes: {type: array, items: {$ref: "#/components/schemas/Sandbox"}}
        default: {$ref: "#/components/responses/Error"}
  /approvals:
    get:
      operationId: listApprovals
      summary: The caller's approvals, and for an approver the tenant's
      responses:
        "200":
          description: Those that are not used and have not expired. The soonest to expire is first.
          content:
            application/json:
              schema:
                type: object
                required: [approvals]
                properties:
                  approvals: {type: array, items: {$ref: "#/components/schemas/Approval"}}
        default: {$ref: "#/components/responses/Error"}
  /approvals/{id}:
    get:
      operationId: showApproval
      summary: One approval
      parameters: [{$ref: "#/components/parameters/approval"}]
      responses:
        "200": {$ref: "#/components/responses/Approval"}
        default: {$ref: "#/components/responses/Error"}
  /approvals/{id}/allow:
    post:
      operationId: allowApproval
      summary: Let a call through, once
      description: A review takes an approver with another credential than the one that made the call.
      parameters: &decision
        - {$ref: "#/components/parameters/approval"}
        - name: if
          in: query
          description: The state that the caller saw. If the approval has left it, nothing changes and the status is 409.
          schema: {enum: [pending, allowed, denied]}
      responses:
        "200": {$ref: "#/components/responses/Approval"}
        default: {$ref: "#/components/responses/Error"}
  /approvals/{id}/deny:
    post:
      operationId: denyApproval
      summary: Deny a call, or take back an allow that is not used yet
      parameters: *decision
      responses:
        "200": {$ref: "#/components/responses/Approval"}
        default: {$ref: "#/components/responses/Error"}
  /audit:
    get:
      operationId: listAudit
      summary: The caller's audit records, and for a role with audit the tenant's
      parameters:
        - {name: since, in: query, schema: {type: string, format: date-time}}
        - {name: until, in: query, description: The first moment that does not count., schema: {type: string, format: date-time}}
        - {name: user, in: query, schema: {type: string}}
        - {name: tool, in: query, description: "A tool's name or id, or a plugin's name.", schema: {type: string}}
        - name: outcome
          in: query
          description: "The value failed chooses error, invalid, denied, timeout and cancelled."
          schema: {enum: [started, ok, error, invalid, denied, timeout, waiting, cancelled, failed]}
        - {name: before, in: query, description: The lowest seq of the page before., schema: &count {type: integer, minimum: 1}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: The latest record of each call and event, newest first.
          content:
            application/json:
              schema:
                type: object
                required: [records]
                properties:
                  records: {type: array, items: {$ref: "#/components/schemas/Record"}}
        default: {$ref: "#/components/responses/Error"}
  /memories:
    parameters: *session
    get:
      operationId: listMemories
      summary: The files in the database under /memories and /skills, by path
      description: It counts as a call of Glob. Files are changed with the tools Write and Edit.
      parameters:
        - {name: path, in: query, description: The folder to list., schema: {type: string, default: /}}
        - {name: after, in: query, description: The last path of the page before., schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Memories"}
        default: {$ref: "#/components/responses/Error"}
  /memories/history:
    parameters: *session
    get:
      operationId: listMemoryVersions
      summary: A file's versions, newest first
      description: It counts as a call of Read.
      parameters:
        - {$ref: "#/components/parameters/memory"}
        - {name: before, in: query, description: The lowest version of the page before., schema: *count}
      responses:
        "200": {$ref: "#/components/responses/Memories"}
        default: {$ref: "#/components/responses/Error"}
  /memories/version:
    parameters: *session
    get:
      operationId: showMemoryVersion
      summary: One version of a file, with its content
      description: It counts as a call of Read.
      parameters:
        - {$ref: "#/components/parameters/memory"}
        - {name: version, in: query, required: true, schema: *count}
      responses:
        "200":
          description: The version.
          content: {application/json: {schema: {$ref: "#/components/schemas/Memory"}}}
        default: {$ref: "#/components/responses/Error"}
  /runs:
    post:
      operationId: startRun
      summary: Start a run
      description: With the id and task of a run that exists, it returns that run.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [task]
              additionalProperties: false
              properties:
                task: &message {type: string, minLength: 1, description: Up to 1 MiB.}
                id: &name {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"}
                workspace: {type: string, description: One of the user's. Without it the run gets a fresh one.}
                user: {type: string, description: Another user of the tenant. It takes a role with delegate.}
                roles: {type: array, items: {type: string}, description: "That user's, of those under delegate. The default is the first."}
                budget: {$ref: "#/components/schemas/Budget"}
      responses: &run
        "200": {$ref: "#/components/responses/Run"}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listRuns
      summary: The runs that were started by the caller or for them, and for a role with see_runs the tenant's, newest first
      parameters:
        - {name: before, in: query, description: When the last run of the page before was created., schema: {type: string, format: date-time}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: The runs.
          content:
            application/json:
              schema:
                type: object
                required: [runs]
                properties:
                  runs: {type: array, items: {$ref: "#/components/schemas/Run"}}
        default: {$ref: "#/components/responses/Error"}
  /runs/{id}:
    get:
      operationId: showRun
      summary: One run, with its state, use and answer
      parameters: [{$ref: "#/components/parameters/run"}]
      responses: *run
  /runs/{id}/events:
    get:
      operationId: listRunEvents
      summary: What a run has done
      description: >-
        A client that accepts text/event-stream gets each event as it happens, with its seq as the id,
        until the run has ended. Last-Event-ID takes the stream up again, at any replica. Other clients
        get the next 100 events, or fewer if those exceed 4 MiB. Only an empty page means that there are no more.
      parameters:
        - {$ref: "#/components/parameters/run"}
        - {name: after, in: query, description: The seq of the last event that the client has., schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: The events, oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [events]
                properties:
                  events: {type: array, items: {$ref: "#/components/schemas/Event"}}
            text/event-stream: {schema: {type: string, description: The data of each is an Event.}}
        default: {$ref: "#/components/responses/Error"}
  /runs/{id}/messages:
    post:
      operationId: sendToRun
      summary: Add a message
      description: The model reads it at its next turn. A run that has ended is set going again, with the caller's token.
      parameters: [{$ref: "#/components/parameters/run"}]
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [text], additionalProperties: false, properties: {text: *message}}}}
      responses: *run
  /runs/{id}/resume:
    post:
      operationId: resumeRun
      summary: Carry on a run that has failed, was stopped or is interrupted
      parameters: [{$ref: "#/components/parameters/run"}]
      responses: *run
  /runs/{id}/cancel:
    post:
      operationId: cancelRun
      summary: End a run
      description: No call with side effects begins once it has answered, and one in flight is cut off.
      parameters: [{$ref: "#/components/parameters/run"}]
      responses: *run
  /triggers:
    get:
      operationId: listTriggers
      summary: List the triggers
      description: Those that run as the caller, and with see_runs all of the tenant's.
      responses:
        "200":
          description: By name.
          content:
            application/json:
              schema:
                type: object
                required: [triggers]
                properties:
                  triggers: {type: array, items: {$ref: "#/components/schemas/Trigger"}}
        default: {$ref: "#/components/responses/Error"}
  /cost:
    get:
      operationId: showCost
      summary: Add up what runs have used
      description: The caller's own runs, and with see_runs all of the tenant's.
      parameters:
        - {name: by, in: query, schema: {enum: [run, user, trigger], default: user}}
        - {name: since, in: query, description: "The first day, in UTC.", schema: {type: string, format: date}}
        - {name: until, in: query, description: "The last day, in UTC.", schema: {type: string, format: date}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: The largest sums, by cost and then by tokens.
          content:
            application/json:
              schema:
                type: object
                required: [sums]
                properties:
                  sums: {type: array, items: {$ref: "#/components/schemas/Sum"}}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: A token from `halter token create`, or a JWT of the server's OIDC issuer.
  parameters:
    workspace:
      name: workspace
      in: query
      description: One of the caller's workspaces, as at /mcp/WORKSPACE.
      schema: *name
    session:
      name: session
      in: query
      description: A session of that name, in place of the one that the credential has in the workspace.
      schema: *name
    approval: {name: id, in: path, required: true, schema: {type: string}}
    run: {name: id, in: path, required: true, schema: *name}
    memory: {name: path, in: query, required: true, description: Such as /memories/team/notes.md., schema: {type: string}}
  responses:
    Memories:
      description: Up to 1000, without their content.
      content:
        application/json:
          schema:
            type: object
            required: [memories]
            properties:
              memories: {type: array, items: {$ref: "#/components/schemas/Memory"}}
    Run:
      description: The run as it is now.
      content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}
    Approval:
      description: The approval as it is now.
      content: {application/json: {schema: {$ref: "#/components/schemas/Approval"}}}
    Error:
      description: >-
        400 the request is not valid; 401 no good token; 403 denied; 404 there is no such thing, or
        it is another's; 409 the run's state does not allow it, or no model is set; 413 the body is too large; 415 it is not JSON; 429 too many requests;
        503 the server cannot do it now.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Error:
      type: object
      required: [message, hint]
      properties:
        message: {type: string, minLength: 1, description: What failed and why.}
        hint: {type: string, minLength: 1, description: What to do about it.}
    Caller:
      type: object
      required: [tenant, user, roles, credential]
      properties:
        tenant: {type: string}
        user: {type: string}
        roles: {type: array, minItems: 1, items: {type: string}}
        credential: {type: string, description: Names what the caller showed. It is no secret.}
    Tool:
      type: object
      required: [name, id, runs_in, inputSchema]
      properties:
        name: {type: string}
        id: {type: string, description: "PLUGIN/TOOL or a built-in's name, as in roles, policy and the audit trail."}
        runs_in: {enum: [wasm, sandbox, harness]}
        effects: {type: boolean, description: Whether a call can change anything outside the harness.}
        title: {type: string}
        description: {type: string}
        inputSchema: {type: object}
        outputSchema: {type: object}
        annotations: {type: object}
    Plugin:
      type: object
      required: [name, digest, grants, tools]
      properties:
        name: {type: string}
        version: {type: string}
        description: {type: string}
        source: {type: string, description: "An OCI reference or std/NAME. It is absent for a folder, a file or a URL."}
        digest: {type: string}
        signers: {type: array, items: {type: string}, description: The trusted keys and identities that had signed it at install.}
        grants: {$ref: "#/components/schemas/Grants"}
        tools: {type: array, items: {type: string}, description: The names of those that the caller may call.}
    Grants:
      type: object
      properties:
        hosts: {type: array, items: {type: string}}
        files:
          type: array
          items:
            type: object
            required: [path, access]
            properties:
              path: {type: string}
              access: {enum: [read, write]}
              from: {const: a host folder}
        secrets:
          type: array
          items:
            type: object
            required: [name]
            properties:
              name: {type: string}
              hosts: {type: array, items: {type: string}}
              use: {type: string}
              header: {type: string}
              query: {type: string}
              in: {type: array, items: {type: string}, description: "Places in a request: header:NAME, query:KEY, body:FIELD or path:PREFIX."}
              reveal: {type: boolean, description: Whether the plugin holds the true value instead of a placeholder.}
        allow: {type: array, items: {enum: [shell, sampling, dynamic_tools, tools]}}
    Sandbox:
      type: object
      required: [id, state, owner, engine, pid, started]
      properties:
        id: {type: string}
        state: {enum: [running, suspended, orphaned]}
        owner: {type: string, description: "For people: the tenant and user, and the profile or plugin."}
        workspace: {type: string, description: A private one's name. It is absent for a host folder.}
        engine: {type: string}
        image: {type: string}
        pid: {type: integer, description: That of its harness. It is 0 without a role with audit.}
        started: {type: string, format: date-time}
    Result:
      type: object
      description: The result of MCP's tools/call.
      required: [content]
      properties:
        approval: {type: string, description: "The id of the approval that the call, or a request that it made, waits for."}
        content:
          type: array
          items:
            type: object
            required: [type]
            properties:
              type: {enum: [text, image, audio, resource, resource_link]}
              text: {type: string}
              data: {type: string, contentEncoding: base64}
              mimeType: {type: string}
        structuredContent: {}
        _meta: {type: object}
        isError: {type: boolean}
    Approval:
      type: object
      required: [id, state, kind, tenant, user, tool, rule, expires]
      properties:
        id: {type: string}
        state: {enum: [pending, allowed, denied]}
        kind: {enum: [ask, review]}
        tenant: {type: string}
        user: {type: string}
        credential: {type: string}
        workspace: {type: string}
        tool: {type: string}
        arguments: {type: object, description: The exact arguments. Show invisible characters to whoever decides.}
        host: {type: string, description: Set if it is about reaching this host after private data was read.}
        rule: {type: string}
        decided_by: {type: string}
        run: {type: string, description: The id of the run that asked.}
        task: {type: string, description: The beginning of that run's task.}
        cannot_allow: {type: string, description: Why the caller may not allow it. It is absent if they may.}
        expires: {type: string, format: date-time}
    Memory:
      type: object
      required: [path, version, size, written, author, tool]
      properties:
        path: {type: string}
        version: *count
        size: {type: integer}
        removed: {type: boolean, description: Set on the version that marks a removal.}
        written: {type: string, format: date-time}
        author: {type: string}
        tool: {type: string}
        content: {type: string, contentEncoding: base64}
    Record:
      type: object
      required: [seq, time, call, tenant, user, session, tool, outcome, duration_ns]
      properties:
        seq: *count
        time: {type: string, format: date-time}
        call: {type: string}
        parent: {type: string, description: The call of the script that made this call.}
        event: {type: string, description: What a person did. It is absent for a call.}
        detail: {type: string}
        os_user: {type: string}
        os_host: {type: string}
        tenant: {type: string}
        user: {type: string}
        session: {type: string}
        tool: {type: string}
        digest: {type: string}
        decision: {enum: [allow, ask, review, deny]}
        rule: {type: string}
        approval: {type: string}
        outcome: {enum: [started, ok, error, invalid, denied, timeout, waiting, cancelled]}
        duration_ns: {type: integer}
        hosts: &texts {type: array, items: {type: string}}
        paths: *texts
        secrets: *texts
        revealed: *texts
        workspace: {type: string}
        error: {type: string, description: Why the call failed.}
        exit_code: {type: integer}
        arguments: {description: "The call's arguments without secrets, if the server records them. Arguments that are too large are a string."}
        commands: *texts
        requests:
          type: array
          items:
            type: object
            required: [method, host, times]
            properties: {method: {type: string}, host: {type: string}, path: {type: string}, times: {type: integer}}
        more_requests: {type: integer}
        config: {type: string}
        denials: *texts
    Trigger:
      type: object
      required: [name, tenant, user, roles, runs, active, waiting]
      properties:
        name: {type: string}
        tenant: {type: string}
        user: {type: string}
        roles: *texts
        schedule: {type: string}
        timezone: {type: string}
        next: {type: string, format: date-time}
        path: {type: string, description: Where a webhook takes its deliveries.}
        last: {type: string, format: date-time}
        last_run: {type: string, description: "The id of the last firing's run, once it has started."}
        runs: {type: integer, description: How many unfinished runs it may have.}
        active: {type: integer, description: How many it has.}
        waiting: {type: integer, description: The firings that have no run yet.}
        problem: {type: string, description: Set if a firing cannot start its run.}
        missing_secret: {type: string, description: The name of the webhook's secret if that is not set. Every delivery is then refused.}
    Sum:
      type: object
      required: [tenant, tokens, cost, unpriced_tokens]
      properties:
        tenant: {type: string}
        user: {type: string}
        run: {type: string}
        trigger: {type: string}
        tokens: {$ref: "#/components/schemas/Usage"}
        cost: {type: number, description: In the currency of the configured prices.}
        unpriced_tokens: {type: integer, description: "The tokens that cost leaves out, since their model had no price."}
    Budget:
      type: object
      description: What a run may use for one message. The defaults are the most that the server allows.
      properties:
        turns: *count
        tokens: *count
        time: &span {type: string, description: Such as 90s or 2h.}
    Usage:
      type: object
      required: [input, output]
      properties:
        input: {type: integer, description: "Tokens, with those read from the cache or written to it."}
        output: {type: integer}
        cache_read: {type: integer}
        cache_write: {type: integer}
        reasoning: {type: integer, description: The part of output that the model spent on thinking.}
    Run:
      type: object
      required: [id, tenant, user, started_by, created, updated, last_event, state, task, budget, legs, used]
      properties:
        id: *name
        tenant: {type: string}
        user: {type: string}
        started_by: {type: string}
        created: {type: string, format: date-time}
        updated: {type: string, format: date-time}
        last_event: *count
        state: {enum: [running, waiting, interrupted, finished, stopped, failed, cancelled]}
        approval: {type: string, description: The id of the one that it waits for.}
        task: {type: string, description: The first 200 characters.}
        workspace: {type: string}
        fresh: {type: boolean, description: "The workspace was made for the run, and is removed some time after its end."}
        sandbox: {type: string}
        roles: *texts
        credential: {type: string}
        budget: {$ref: "#/components/schemas/Budget"}
        trigger: {type: string, description: The trigger that started it.}
        legs: {type: integer, description: How often it was set going.}
        used:
          type: object
          properties:
            turns: {type: integer}
            calls: {type: integer}
            tokens: {$ref: "#/components/schemas/Usage"}
            time: *span
            cost: {type: number, description: That of the tokens whose model had a price.}
        answer: {type: string, description: That of a finished run.}
        reason: {type: string, description: Why any other has ended.}
    Event:
      type: object
      required: [type]
      properties:
        seq: *count
        time: {type: string, format: date-time}
        type:
          enum: [message, turn, call, result, waiting, summary, retry, resumed, ended, text]
          description: Ignore one that you do not know. A text is only streamed, and is part of the next turn.
        text: {type: string}
        cost: {type: number, description: "That of the usage, if the model had a price."}
        offset: {type: integer, description: "Where a text goes in the reply so far, in bytes. It replaces what was there."}
        user: {type: string}
        parts: {type: array, items: {$ref: "#/components/schemas/Part"}}
        stop: {enum: [finished, truncated, overflowed, paused, refused]}
        usage: {$ref: "#/components/schemas/Usage"}
        call: {type: string, description: The id of a call in the last turn.}
        approval: {type: string}
        state: {enum: [finished, stopped, failed, cancelled]}
        decision: {enum: [allowed, denied, expired], description: "What ended a wait for approval. The user decided it."}
        saw: {type: integer, description: The last event that a turn took in.}
        model: {type: string, description: The configured name of the model that the usage is for.}
        origin: {type: string, description: Identifies the model and the server that made a turn. Only they are sent its reasoning.}
        system: {type: string, description: "The system prompt of this turn and of those that follow, until the next summary."}
        forgot: {type: boolean, description: Set if the server refused the reasoning of the turns before this one.}
        notes: {type: array, items: {type: string}, description: Which of the project's instructions the system prompt lacks.}
        warning: {type: string, description: Set if the model's server seems to have dropped a part of the conversation.}
    Part:
      type: object
      required: [type]
      properties:
        type: {enum: [text, image, call, result, opaque]}
        text: {type: string}
        mime_type: {type: string}
        data: {type: string, contentEncoding: base64}
        id: {type: string}
        name: {type: string}
        arguments: {type: string, description: As the model wrote them. They need not be JSON.}
        parts: {type: array, items: {$ref: "#/components/schemas/Part"}}
        is_error: {type: boolean}
        extra: {type: string, contentEncoding: base64, description: What the provider wants back with a text or a call.}
