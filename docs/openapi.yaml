openapi: 3.1.0
info:
  title: Sunda
  version: '1'
  description: The control plane. api.md explains the fields. `x-role` is the least role that may make a call.
servers: [{url: 'https://localhost:9443'}]
security: [{token: []}]
paths:
  /healthz:
    get:
      summary: Whether the server takes calls
      x-role: none
      security: []
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Health'}}}
        default: {$ref: '#/components/responses/Problem'}
  /readyz:
    get:
      summary: Whether its apps are up and it is not draining
      x-role: none
      security: []
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Health'}}}
        default: {$ref: '#/components/responses/Problem'}
  /metrics:
    get:
      summary: Prometheus text
      x-role: metrics
      responses:
        2XX: {description: Done, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1:
    get:
      summary: List these calls
      x-role: anyone
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties:
                  calls:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      properties:
                        method: {type: string}
                        path: {type: string}
                        role: {type: string}
                        parameters: {type: array, items: {type: string}}
                      required: [method, path, role, parameters]
                required: [calls]
        default: {$ref: '#/components/responses/Problem'}
  /v1/server:
    get:
      summary: Describe the server
      x-role: read
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties:
                  version: {type: string}
                  listeners: {type: object, additionalProperties: {type: [string, 'null']}}
                  upload_size: {type: integer}
                required: [version, listeners, upload_size]
        default: {$ref: '#/components/responses/Problem'}
  /v1/backup:
    post:
      summary: Take the small files of the state, and the names of its artifacts
      x-role: admin
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties:
                  files: {type: object, additionalProperties: {type: string}}
                  artifacts: {type: object, additionalProperties: {$ref: '#/components/schemas/ArtifactName'}}
                required: [files, artifacts]
        default: {$ref: '#/components/responses/Problem'}
  /v1/token:
    get:
      summary: Describe the caller's token
      x-role: anyone
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Token'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tokens:
    get:
      summary: List tokens
      x-role: deploy
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties: {tokens: {type: array, items: {$ref: '#/components/schemas/Token'}}}
                required: [tokens]
        default: {$ref: '#/components/responses/Problem'}
    post:
      summary: Make a token
      x-role: admin
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                role: {enum: [deploy, read, metrics]}
                tenant: {type: string}
                name: {type: string}
                expires_in: {$ref: '#/components/schemas/Seconds'}
              required: [role]
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Token'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tokens/{name}:
    parameters: [{$ref: '#/components/parameters/name'}]
    delete:
      summary: Revoke the token with this id
      x-role: deploy
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties: {id: {type: string}, revoked: {type: boolean}}
                required: [id, revoked]
        default: {$ref: '#/components/responses/Problem'}
  /v1/tokens/admin/rotate:
    post:
      summary: Replace the admin token
      x-role: admin
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Token'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/audit:
    get:
      summary: List changes and refusals
      x-role: read
      parameters: [{$ref: '#/components/parameters/limit'}, {$ref: '#/components/parameters/before'}]
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties: {entries: {type: array, items: {$ref: '#/components/schemas/AuditEntry'}}}
                required: [entries]
        default: {$ref: '#/components/responses/Problem'}
  /v1/artifacts:
    get:
      summary: List artifacts
      x-role: read
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties: {artifacts: {type: array, items: {$ref: '#/components/schemas/Artifact'}}}
                required: [artifacts]
        default: {$ref: '#/components/responses/Problem'}
    post:
      summary: Upload a JAR
      x-role: deploy
      requestBody: {content: {application/octet-stream: {}}}
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Artifact'}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      summary: Remove the artifacts that no kept version needs
      x-role: deploy
      parameters: [{$ref: '#/components/parameters/older_than'}]
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties: {removed: {type: array, items: {$ref: '#/components/schemas/Artifact'}}}
                required: [removed]
        default: {$ref: '#/components/responses/Problem'}
  /v1/artifacts/{artifact}:
    parameters: [{$ref: '#/components/parameters/artifact'}]
    get:
      summary: Download an artifact
      x-role: deploy
      responses:
        2XX: {description: Done, content: {application/java-archive: {}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/certificates:
    get:
      summary: List certificates
      x-role: read
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties: {certificates: {type: array, items: {$ref: '#/components/schemas/Certificate'}}}
                required: [certificates]
        default: {$ref: '#/components/responses/Problem'}
  /v1/certificates/{name}:
    parameters: [{$ref: '#/components/parameters/name'}]
    put:
      summary: Set one of the server's own certificates, as the chain and key in PEM
      x-role: admin
      requestBody: {content: {application/octet-stream: {}}}
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Certificate'}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      summary: Remove one of the server's own certificates
      x-role: admin
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Removal'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/certificates:
    parameters: [{$ref: '#/components/parameters/tenant'}]
    get:
      summary: List certificates
      x-role: read
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties: {certificates: {type: array, items: {$ref: '#/components/schemas/Certificate'}}}
                required: [certificates]
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/certificates/{name}:
    parameters: [{$ref: '#/components/parameters/tenant'}, {$ref: '#/components/parameters/name'}]
    put:
      summary: Set one of a tenant's certificates, as the chain and key in PEM
      x-role: deploy
      requestBody: {content: {application/octet-stream: {}}}
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Certificate'}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      summary: Remove one of a tenant's certificates
      x-role: deploy
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Removal'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/events:
    get:
      summary: List events
      x-role: read
      parameters:
        - {$ref: '#/components/parameters/after'}
        - {$ref: '#/components/parameters/since'}
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/wait'}
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties: {events: {type: array, items: {$ref: '#/components/schemas/Event'}}}
                required: [events]
        default: {$ref: '#/components/responses/Problem'}
  /v1/stats:
    get:
      summary: Read counters
      x-role: read
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Stats'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/events:
    parameters: [{$ref: '#/components/parameters/tenant'}]
    get:
      summary: List events
      x-role: read
      parameters:
        - {$ref: '#/components/parameters/after'}
        - {$ref: '#/components/parameters/since'}
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/wait'}
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties: {events: {type: array, items: {$ref: '#/components/schemas/Event'}}}
                required: [events]
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/stats:
    parameters: [{$ref: '#/components/parameters/tenant'}]
    get:
      summary: Read counters
      x-role: read
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Stats'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/apps/{app}/events:
    parameters: [{$ref: '#/components/parameters/tenant'}, {$ref: '#/components/parameters/app'}]
    get:
      summary: List events
      x-role: read
      parameters:
        - {$ref: '#/components/parameters/after'}
        - {$ref: '#/components/parameters/since'}
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/wait'}
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties: {events: {type: array, items: {$ref: '#/components/schemas/Event'}}}
                required: [events]
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/apps/{app}/stats:
    parameters: [{$ref: '#/components/parameters/tenant'}, {$ref: '#/components/parameters/app'}]
    get:
      summary: Read counters
      x-role: read
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Stats'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants:
    get:
      summary: List tenants
      x-role: read
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties: {tenants: {type: array, items: {$ref: '#/components/schemas/Tenant'}}}
                required: [tenants]
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}:
    parameters: [{$ref: '#/components/parameters/tenant'}]
    get:
      summary: Describe a tenant
      x-role: read
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Tenant'}}}
        default: {$ref: '#/components/responses/Problem'}
    put:
      summary: Create or replace a tenant
      x-role: admin
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/TenantSettings'}}}}
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Tenant'}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      summary: Remove a tenant that has no apps or certificates
      x-role: admin
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Removal'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/audit:
    parameters: [{$ref: '#/components/parameters/tenant'}]
    get:
      summary: List a tenant's changes and refusals
      x-role: read
      parameters: [{$ref: '#/components/parameters/limit'}, {$ref: '#/components/parameters/before'}]
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties: {entries: {type: array, items: {$ref: '#/components/schemas/AuditEntry'}}}
                required: [entries]
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/secrets:
    parameters: [{$ref: '#/components/parameters/tenant'}]
    get:
      summary: List the names of secrets
      x-role: read
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties:
                  secrets:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      properties: {name: {type: string}, updated: {type: string, format: date-time}}
                      required: [name, updated]
                required: [secrets]
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/secrets/{name}:
    parameters: [{$ref: '#/components/parameters/tenant'}, {$ref: '#/components/parameters/name'}]
    put:
      summary: Set a secret to the body
      x-role: deploy
      parameters: [{$ref: '#/components/parameters/dry_run'}]
      requestBody: {content: {application/octet-stream: {}}}
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties: {tenant: {type: string}, name: {type: string}, changed: {type: boolean}}
                required: [tenant, name, changed]
        default: {$ref: '#/components/responses/Problem'}
    delete:
      summary: Remove a secret
      x-role: deploy
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Removal'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/apps:
    get:
      summary: List apps
      x-role: read
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties: {apps: {type: array, items: {$ref: '#/components/schemas/Status'}}}
                required: [apps]
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/apps:
    parameters: [{$ref: '#/components/parameters/tenant'}]
    get:
      summary: List a tenant's apps
      x-role: read
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties: {apps: {type: array, items: {$ref: '#/components/schemas/Status'}}}
                required: [apps]
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/apps/{app}:
    parameters: [{$ref: '#/components/parameters/tenant'}, {$ref: '#/components/parameters/app'}]
    get:
      summary: An app's status
      x-role: read
      parameters: [{$ref: '#/components/parameters/wait'}]
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Status'}}}
        default: {$ref: '#/components/responses/Problem'}
    put:
      summary: Deploy or reload an app
      x-role: deploy
      parameters: [{$ref: '#/components/parameters/If-Match'}, {$ref: '#/components/parameters/If-None-Match'}]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/App'}}}}
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Status'}}}
        default: {$ref: '#/components/responses/Problem'}
    patch:
      summary: Merge into an app, as in RFC 7386
      x-role: deploy
      parameters: [{$ref: '#/components/parameters/If-Match'}]
      requestBody: {content: {application/json: {schema: {type: object}}}}
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Status'}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      summary: Stop and remove an app
      x-role: deploy
      parameters: [{$ref: '#/components/parameters/purge'}, {$ref: '#/components/parameters/If-Match'}]
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Removal'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/apps/{app}/logs:
    parameters: [{$ref: '#/components/parameters/tenant'}, {$ref: '#/components/parameters/app'}]
    get:
      summary: An app's output
      x-role: read
      parameters:
        - {$ref: '#/components/parameters/follow'}
        - {$ref: '#/components/parameters/timestamps'}
        - {$ref: '#/components/parameters/tail'}
        - {$ref: '#/components/parameters/since'}
        - {$ref: '#/components/parameters/access'}
      responses:
        2XX: {description: Done, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/apps/{app}/versions:
    parameters: [{$ref: '#/components/parameters/tenant'}, {$ref: '#/components/parameters/app'}]
    get:
      summary: List kept versions
      x-role: read
      responses:
        2XX:
          description: Done
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties: {versions: {type: array, items: {$ref: '#/components/schemas/Version'}}}
                required: [versions]
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/apps/{app}/threads:
    parameters: [{$ref: '#/components/parameters/tenant'}, {$ref: '#/components/parameters/app'}]
    get:
      summary: A thread dump, in jstack's format
      x-role: read
      responses:
        2XX: {description: Done, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/apps/{app}/profile:
    parameters: [{$ref: '#/components/parameters/tenant'}, {$ref: '#/components/parameters/app'}]
    get:
      summary: Collapsed stacks, or a flame graph
      x-role: read
      parameters:
        - {$ref: '#/components/parameters/seconds'}
        - {$ref: '#/components/parameters/mode'}
        - {$ref: '#/components/parameters/format'}
      responses:
        2XX: {description: Done, content: {text/plain: {}, image/svg+xml: {}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/apps/{app}/histogram:
    parameters: [{$ref: '#/components/parameters/tenant'}, {$ref: '#/components/parameters/app'}]
    get:
      summary: Live objects by class
      x-role: read
      responses:
        2XX: {description: Done, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/apps/{app}/heapdump:
    parameters: [{$ref: '#/components/parameters/tenant'}, {$ref: '#/components/parameters/app'}]
    get:
      summary: The heap, as HPROF
      x-role: deploy
      responses:
        2XX: {description: Done, content: {application/octet-stream: {}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/apps/{app}/stop:
    parameters: [{$ref: '#/components/parameters/tenant'}, {$ref: '#/components/parameters/app'}]
    post:
      summary: Stop an app
      x-role: deploy
      parameters: [{$ref: '#/components/parameters/If-Match'}]
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Status'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/apps/{app}/start:
    parameters: [{$ref: '#/components/parameters/tenant'}, {$ref: '#/components/parameters/app'}]
    post:
      summary: Start an app
      x-role: deploy
      parameters: [{$ref: '#/components/parameters/If-Match'}]
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Status'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/apps/{app}/restart:
    parameters: [{$ref: '#/components/parameters/tenant'}, {$ref: '#/components/parameters/app'}]
    post:
      summary: Replace an app's isolate
      x-role: deploy
      parameters: [{$ref: '#/components/parameters/If-Match'}]
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Status'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tenants/{tenant}/apps/{app}/rollback:
    parameters: [{$ref: '#/components/parameters/tenant'}, {$ref: '#/components/parameters/app'}]
    post:
      summary: Deploy an earlier version again
      x-role: deploy
      parameters: [{$ref: '#/components/parameters/If-Match'}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties: {version: {type: integer}}
      responses:
        2XX:
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Status'}}}
        default: {$ref: '#/components/responses/Problem'}
components:
  securitySchemes: {token: {type: http, scheme: bearer}}
  responses:
    Problem:
      description: The cause and the remedy, as in RFC 9457
      content: {application/problem+json: {schema: {$ref: '#/components/schemas/Problem'}}}
  parameters:
    tenant: {name: tenant, in: path, required: true, schema: {type: string}}
    app: {name: app, in: path, required: true, schema: {type: string}}
    name: {name: name, in: path, required: true, schema: {type: string}}
    artifact: {name: artifact, in: path, required: true, schema: {type: string}}
    limit:
      name: limit
      in: query
      description: How many, from the newest
      schema: {type: string}
    before:
      name: before
      in: query
      description: Only entries with a lower id
      schema: {type: string}
    older_than:
      name: older_than
      in: query
      description: An age, such as 10m
      schema: {type: string}
    dry_run:
      name: dry_run
      in: query
      description: Change nothing
      schema: {type: string}
    after:
      name: after
      in: query
      description: Only events with a higher id
      schema: {type: string}
    since:
      name: since
      in: query
      description: An age, such as 10m, or an RFC 3339 time
      schema: {type: string}
    wait:
      name: wait
      in: query
      description: 'Hold the answer: `exit` for a status, `true` for events'
      schema: {type: string}
    purge:
      name: purge
      in: query
      description: Delete the data directory too
      schema: {type: string}
    follow:
      name: follow
      in: query
      description: Go on until the app has ended for good
      schema: {type: string}
    timestamps:
      name: timestamps
      in: query
      description: Put the time before each line
      schema: {type: string}
    tail:
      name: tail
      in: query
      description: Only the last lines
      schema: {type: string}
    access:
      name: access
      in: query
      description: The access log, in place of the output
      schema: {type: string}
    seconds:
      name: seconds
      in: query
      description: For how long
      schema: {type: string}
    mode:
      name: mode
      in: query
      description: '`cpu` or `wall`'
      schema: {type: string}
    format:
      name: format
      in: query
      description: '`collapsed` or `svg`'
      schema: {type: string}
    If-Match:
      name: If-Match
      in: header
      description: The ETag of a status; 412 if the app has changed since
      schema: {type: string}
    If-None-Match:
      name: If-None-Match
      in: header
      description: With `*`, 412 if the app exists
      schema: {type: string}
  schemas:
    Problem:
      type: object
      additionalProperties: false
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
      required: [type, title, status, detail]
    ArtifactName: {type: string, pattern: '^sha256:[0-9a-f]{64}$'}
    Size: {type: [string, integer], description: 'Bytes, or text such as 64M'}
    Seconds: {type: [number, string], description: 'Seconds, or text such as 15m'}
    Limits:
      type: object
      additionalProperties: false
      properties:
        memory: {$ref: '#/components/schemas/Size'}
        cpu: {type: [number, string]}
        threads: {type: integer}
        open_files: {type: integer}
        disk: {$ref: '#/components/schemas/Size'}
    App:
      type: object
      additionalProperties: false
      properties:
        artifact: {$ref: '#/components/schemas/ArtifactName'}
        classpath: {type: array, items: {$ref: '#/components/schemas/ArtifactName'}}
        main_class: {type: string}
        args: {type: array, items: {type: string}}
        java_options: {type: array, items: {type: string}}
        env:
          type: object
          additionalProperties:
            oneOf:
              - {type: string}
              - type: object
                additionalProperties: false
                properties: {secret: {type: string}}
                required: [secret]
        files:
          type: object
          additionalProperties:
            oneOf:
              - {type: string}
              - type: object
                additionalProperties: false
                properties: {secret: {type: string}}
                required: [secret]
              - type: object
                additionalProperties: false
                properties: {base64: {type: string}}
                required: [base64]
        port: {type: integer}
        hosts: {type: array, items: {type: string}}
        callers: {type: array, items: {type: string}}
        health:
          type: object
          additionalProperties: false
          properties:
            path: {type: string}
            interval: {$ref: '#/components/schemas/Seconds'}
            timeout: {$ref: '#/components/schemas/Seconds'}
            failures: {type: integer}
        strategy: {enum: [overlap, recreate]}
        restart: {enum: [on-failure, always, never]}
        start_timeout: {$ref: '#/components/schemas/Seconds'}
        stop_timeout: {$ref: '#/components/schemas/Seconds'}
        sleep_after: {$ref: '#/components/schemas/Seconds'}
        one_off: {type: boolean}
        owner: {type: string}
        limits: {$ref: '#/components/schemas/Limits'}
      required: [artifact]
    Usage:
      type: object
      additionalProperties: false
      properties:
        memory_bytes: {type: integer}
        cpu_seconds: {type: number}
        threads: {type: integer}
        open_files: {type: integer}
        disk_bytes: {type: integer}
        throttled_seconds: {type: number}
      required: [memory_bytes, cpu_seconds, threads, open_files, disk_bytes, throttled_seconds]
    State: {enum: [starting, running, sleeping, stopping, stopped, exited, failed]}
    Status:
      type: object
      additionalProperties: false
      properties:
        tenant: {type: string}
        name: {type: string}
        state: {$ref: '#/components/schemas/State'}
        version: {type: integer}
        exit_code: {type: [integer, 'null']}
        reason: {type: [string, 'null']}
        restarts: {type: integer}
        will_restart: {type: boolean}
        secrets_changed: {type: boolean}
        start: {type: object, additionalProperties: {type: number}}
        usage: {$ref: '#/components/schemas/Usage'}
        urls: {type: array, items: {type: string}}
        spec: {$ref: '#/components/schemas/App'}
      required: [tenant, name, state, version, exit_code, reason, restarts, will_restart, usage, urls, spec]
    Version:
      type: object
      additionalProperties: false
      properties:
        version: {type: integer}
        created: {type: string, format: date-time}
        current: {type: boolean}
        spec: {$ref: '#/components/schemas/App'}
      required: [version, created, current, spec]
    TenantSettings:
      type: object
      additionalProperties: false
      properties:
        limits: {$ref: '#/components/schemas/Limits'}
        weight: {type: integer}
        grants: {type: array, items: {enum: [native, internals, exec]}}
        outbound: {type: array, items: {type: string}}
        hosts: {type: array, items: {type: string}}
    Tenant:
      type: object
      additionalProperties: false
      properties:
        name: {type: string}
        usage: {$ref: '#/components/schemas/Usage'}
        zombies: {type: integer}
        limits: {$ref: '#/components/schemas/Limits'}
        weight: {type: integer}
        grants: {type: array, items: {type: string}}
        outbound: {type: array, items: {type: string}}
        hosts: {type: array, items: {type: string}}
      required: [name, usage, zombies, limits, weight, grants, outbound]
    Artifact:
      type: object
      additionalProperties: false
      properties: {artifact: {$ref: '#/components/schemas/ArtifactName'}, size: {type: integer}}
      required: [artifact, size]
    Token:
      type: object
      additionalProperties: false
      properties:
        token: {type: string}
        id: {type: string}
        name: {type: string}
        role: {enum: [admin, deploy, read, metrics]}
        tenant: {type: [string, 'null']}
        created: {type: [string, 'null']}
        expires: {type: [string, 'null']}
        expired: {type: boolean}
      required: [id, name, role, tenant, created, expires, expired]
    AuditEntry:
      type: object
      additionalProperties: false
      properties:
        id: {type: integer}
        time: {type: string, format: date-time}
        token: {type: string}
        token_name: {type: string}
        tenant: {type: [string, 'null']}
        client: {type: string}
        method: {type: string}
        path: {type: string}
        status: {type: integer}
        note: {type: string}
      required: [id, time, token, token_name, tenant, client, method, path, status, note]
    Certificate:
      type: object
      additionalProperties: false
      properties:
        tenant: {type: [string, 'null']}
        name: {type: string}
        hosts: {type: array, items: {type: string}}
        not_before: {type: string, format: date-time}
        not_after: {type: string, format: date-time}
      required: [tenant, name, hosts, not_before, not_after]
    Event:
      type: object
      additionalProperties: false
      properties:
        id: {type: integer}
        time: {type: string, format: date-time}
        tenant: {type: string}
        app: {type: string}
        kind:
          enum: [deployed, deploy_failed, started, restarted, changed, stopped, asleep, exited, failed, removed,
                 out_of_memory, throttled]
        message: {type: string}
      required: [id, time, tenant, app, kind, message]
    Stats:
      type: object
      additionalProperties: false
      properties:
        clock_seconds: {type: number}
        apps:
          type: array
          items:
            type: object
            required: [tenant, name, state]
            properties:
              tenant: {type: string}
              name: {type: string}
              state: {$ref: '#/components/schemas/State'}
            additionalProperties: {type: number}
      required: [clock_seconds, apps]
    Removal:
      type: object
      additionalProperties: false
      properties: {tenant: {type: string}, name: {type: string}, removed: {type: boolean}}
      required: [name, removed]
    Health:
      type: object
      additionalProperties: false
      properties: {status: {type: string}}
      required: [status]
