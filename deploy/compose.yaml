# Two nodes on one PostgreSQL, behind nginx at http://127.0.0.1:8640. docs/deployment.md shows how to make the keys.
# Untested: this file has not been run with a container engine.

name: sidecall

x-node: &node
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  # The stop delay, the longest tool's timeout, and the minute for which a sent write runs on.
  stop_grace_period: 5m
  ulimits: {nofile: 65536}
  depends_on:
    database: {condition: service_healthy}
  environment:
    # Plain text is chosen here because the link never leaves Compose's own network.
    SIDECALL_DATABASE: postgres://sidecall:${POSTGRES_PASSWORD:?}@database/sidecall?sslmode=disable
    SIDECALL_API_KEY: ${SIDECALL_API_KEY:?}
    SIDECALL_MASTER_KEY: ${SIDECALL_MASTER_KEY:?}

services:
  node1: *node
  node2: *node

  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: sidecall
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, sidecall]
      interval: 2s
      retries: 30

  balancer:
    image: nginx:stable
    restart: unless-stopped
    ports: ["127.0.0.1:8640:8640"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    depends_on:
      node1: {condition: service_healthy}
      node2: {condition: service_healthy}

volumes:
  database:
