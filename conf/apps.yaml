# A file for `sunda apply`, or for a server to follow ([apply] in sunda.conf). It is YAML, so JSON will do too.
# Paths are relative to this file. `sunda apply FILE --dry-run` checks it and says what would change.

# Marks the apps as this file's. With --prune, and always for a server, those that it no longer names are removed.
owner: shop-team

# Each takes the fields of a tenant in the API. A tenant that only an app names is created with the defaults.
tenants:
  - name: shop
    limits: {memory: 2G, cpu: 2}
    outbound: [allow 10.0.4.7 port 5432]

# The value comes from a file, as it is, or from a variable. Apps that use a changed secret are reloaded.
secrets:
  - {name: db-password, tenant: shop, env: DB_PASSWORD}

# A key that begins with "x-" is passed over, so it can hold anchors.
x-service: &service
  tenant: shop
  port: 8080
  health: {path: /actuator/health}

# Each takes the fields of an app in the API, and what it leaves out has its default. Apps are applied in this order.
apps:
  - name: catalog
    <<: *service
    artifact: target/catalog.jar
    hosts: []
    callers: [storefront]
    env:
      DB_PASSWORD: {secret: db-password}
    files:
      application.properties: {file: catalog.properties}

  - name: storefront
    <<: *service
    # It is fetched only if the server lacks it, and refused if its hash is another.
    artifact:
      url: https://repo.example.com/shop/storefront-4.2.jar
      sha256: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
    hosts: [shop.example.com]
    limits: {memory: 512M}
    env:
      CATALOG_URL: http://catalog.sunda.internal
