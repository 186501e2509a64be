# `docker compose up` prints a sign-in link. Variables named here with no value come from the shell or from .env.
name: wakeful
include: [infra/observability/compose.yml, infra/searxng/compose.yml]

x-container: &container
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "3" }

x-service: &service
  <<: *container
  image: wakeful:local
  pull_policy: never # the init step builds it
  init: true
  networks: [default, bus]
  extra_hosts: ["host.docker.internal:host-gateway"]

x-environment: &environment
  WAKEFUL_NATS_URL_FILE: /config/nats_url
  OTEL_EXPORTER_OTLP_ENDPOINT:
  OTEL_EXPORTER_OTLP_HEADERS:
  OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT:
  WAKEFUL_COLLECTOR_URL: ${WAKEFUL_COLLECTOR_URL:-http://collector.invalid:4318}
  TZ:

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 3
  start_period: 3m

x-heartbeat: &heartbeat
  <<: *health
  test: find /tmp/alive -newermt "-20 seconds" | grep -q . || { echo "It does not answer on the bus."; exit 1; }

x-after-init: &after-init
  init: { condition: service_completed_successfully }

services:
  init:
    <<: *container
    restart: "no"
    image: wakeful:local
    pull_policy: build
    build:
      context: .
      dockerfile: infra/Dockerfile
      target: ${WAKEFUL_IMAGE:-slim}
      args:
        BASE_IMAGE: ${WAKEFUL_BASE_IMAGE:-python:3.13.15-slim-bookworm}
    command: [python, /opt/wakeful/infra/init.py, /volumes]
    network_mode: none
    volumes:
      - nats-config:/volumes/nats
      - nats-data:/volumes/nats-data # takes its owner from this image, as the NATS image has no folder for data
      - redis-config:/volumes/redis
      - qdrant-config:/volumes/qdrant
      - neo4j-config:/volumes/neo4j
      - kernel-config:/volumes/kernel
      - memory-config:/volumes/memory
      - provider-gw-config:/volumes/provider-gw
      - webui-config:/volumes/webui

  nats:
    <<: *container
    image: ${WAKEFUL_NATS_IMAGE:-nats:2.12.15-alpine}
    user: nobody
    command: [nats-server, --config, /config/nats.conf]
    networks: [bus]
    volumes: ["nats-config:/config:ro", "nats-data:/data"]
    depends_on: *after-init
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]

  redis:
    <<: *container
    image: ${WAKEFUL_REDIS_IMAGE:-redis:7.4.11-alpine}
    user: redis
    command: [redis-server, /config/redis.conf]
    networks: [journal]
    volumes: ["redis-config:/config:ro", "redis-data:/data"]
    depends_on: *after-init
    healthcheck:
      <<: *health
      test: REDISCLI_AUTH=$$(cat /config/password) redis-cli ping | grep -q PONG

  qdrant:
    <<: *container
    image: ${WAKEFUL_QDRANT_IMAGE:-qdrant/qdrant:v1.19.0-unprivileged}
    command: [./entrypoint.sh, --config-path, /config/qdrant.yaml]
    networks: [stores]
    volumes: ["qdrant-config:/config:ro", "qdrant-data:/qdrant/storage"]
    depends_on: *after-init
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/6333"] # the image has no HTTP client

  neo4j:
    <<: *container
    image: ${WAKEFUL_NEO4J_IMAGE:-neo4j:5.26.29-community}
    user: "7474:7474"
    environment:
      NEO4J_AUTH_FILE: /config/auth
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_server_memory_heap_max__size: 512m
      NEO4J_server_memory_pagecache_size: 128m
    networks: [stores]
    volumes: ["neo4j-config:/config:ro", "neo4j-data:/data"]
    depends_on: *after-init
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/7687"]

  kernel:
    <<: *service
    command: [wakeful, serve, kernel, --heartbeat, /tmp/alive]
    environment:
      <<: *environment
      WAKEFUL_REDIS_URL_FILE: /config/redis_url
      WAKEFUL_APPROVAL_TIMEOUT_S:
      WAKEFUL_BUNDLED_PLUGINS:
      WAKEFUL_CYCLE_LIMIT_CALLS:
      WAKEFUL_CYCLE_REPEATS:
      WAKEFUL_DIET:
      WAKEFUL_HANDLER_TIMEOUT_S:
      WAKEFUL_OUTAGE_WAIT_S:
      WAKEFUL_PERSONA:
      WAKEFUL_PLUGIN_IDLE_S:
      WAKEFUL_PLUGIN_MEMORY_MIB:
      WAKEFUL_QUEUE_LIMIT:
      WAKEFUL_RECALL_TIMEOUT_S:
      WAKEFUL_RETRY_S:
      WAKEFUL_ROUND_LIMIT:
      WAKEFUL_TOOL_PREVIEW_CHARS:
      WAKEFUL_TOOL_TIMEOUT_S:
      WAKEFUL_TRIAGE:
      WAKEFUL_TRIAGE_AFTER_S:
      WAKEFUL_TRIAGE_BACKLOG:
      WAKEFUL_UNDO_DAYS:
      WAKEFUL_UNDO_LIMIT_MIB:
      WAKEFUL_WINDOW_TOKENS:
    networks: [default, bus, journal]
    volumes:
      - kernel-config:/config:ro
      - kernel-data:/data
      - ./plugins/local:/data/plugins:ro,z
      - ./persona:/data/persona:ro,z
      - ${WAKEFUL_WORKSPACE:-workspace}:/data/workspace
    depends_on:
      nats: { condition: service_healthy }
      redis: { condition: service_healthy }
      provider-gw: { condition: service_started }
    healthcheck: *heartbeat

  memory:
    <<: *service
    command: [wakeful, serve, memory, --heartbeat, /tmp/alive]
    environment:
      <<: *environment
      WAKEFUL_QDRANT_URL_FILE: /config/qdrant_url
      WAKEFUL_NEO4J_URL_FILE: /config/neo4j_url
      WAKEFUL_REDIS_URL_FILE: /config/redis_url
      WAKEFUL_COLD_AFTER_DAYS:
      WAKEFUL_DISTIL_BATCHES_PER_HOUR:
      WAKEFUL_EMBEDDING_MODEL:
      WAKEFUL_IMAGE_EMBEDDING_MODEL:
      WAKEFUL_SOURCE_LIMIT_MIB:
      WAKEFUL_RECALL_TIMEOUT_S:
      HF_ENDPOINT:
      HF_HOME: /data/models
    networks: [default, bus, journal, stores]
    volumes: ["memory-config:/config:ro", "memory-data:/data"]
    depends_on:
      nats: { condition: service_healthy }
      redis: { condition: service_healthy }
      qdrant: { condition: service_healthy }
      neo4j: { condition: service_healthy }
    healthcheck: *heartbeat

  provider-gw:
    <<: *service
    command: [wakeful, serve, provider-gw, --heartbeat, /tmp/alive]
    environment:
      <<: *environment
      WAKEFUL_REDIS_URL_FILE: /config/redis_url
      WAKEFUL_ENCRYPTION_KEY_FILE: /config/encryption_key
      WAKEFUL_DAILY_CAP_USD:
      WAKEFUL_DISTIL_MODEL:
      WAKEFUL_MODEL:
      WAKEFUL_MODEL_TIMEOUT_S:
      WAKEFUL_OPENAI_API:
      WAKEFUL_REASONING_EFFORT:
      WAKEFUL_RETRY_S:
      WAKEFUL_TEMPERATURE:
      WAKEFUL_TRIAGE_MODEL:
      WAKEFUL_WINDOW_LIMIT_TOKENS:
      WAKEFUL_WINDOW_TOKENS:
      ANTHROPIC_API_KEY:
      ANTHROPIC_BASE_URL:
      CUSTOM_API_KEY:
      CUSTOM_BASE_URL:
      DEEPSEEK_API_KEY:
      DEEPSEEK_BASE_URL:
      GEMINI_API_KEY:
      GEMINI_BASE_URL:
      GITHUB_API_KEY:
      GITHUB_BASE_URL:
      GROQ_API_KEY:
      GROQ_BASE_URL:
      KIMICODE_API_KEY:
      KIMICODE_BASE_URL:
      MISTRAL_API_KEY:
      MISTRAL_BASE_URL:
      OLLAMA_API_KEY:
      OLLAMA_BASE_URL: ${OLLAMA_BASE_URL:-http://host.docker.internal:11434}
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
      OPENROUTER_API_KEY:
      OPENROUTER_BASE_URL:
    networks: [default, bus, journal]
    volumes: ["provider-gw-config:/config:ro", "./adapters:/data/adapters:ro,z"]
    depends_on:
      nats: { condition: service_healthy }
      redis: { condition: service_healthy }
    healthcheck: *heartbeat

  webui:
    <<: *service
    command: [wakeful, serve, webui, --host, 0.0.0.0]
    environment:
      <<: *environment
      WAKEFUL_DISTIL_MODEL: # so that the Settings page shows them as locked
      WAKEFUL_MODEL:
      WAKEFUL_TRIAGE_MODEL:
      WAKEFUL_TOKEN:
      WAKEFUL_TOOL_TIMEOUT_S: # how long it waits for a plugin's route
      WAKEFUL_PUBLIC_URL: ${WAKEFUL_PUBLIC_URL:-http://localhost:${WAKEFUL_PORT:-8080}}
    ports: ["127.0.0.1:${WAKEFUL_PORT:-8080}:8080"]
    volumes: ["webui-config:/config:ro", "webui-data:/data"]
    depends_on: # last, so that its link is the last thing printed
      kernel: { condition: service_healthy }
      provider-gw: { condition: service_healthy }
      memory: { condition: service_healthy, required: false }
      backups: { condition: service_started, required: false }
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8080/healthz')"]

  backups: # makes the scheduled ones, and serves them to the Settings page
    <<: *container
    image: wakeful:local
    pull_policy: never
    init: true
    command: [wakeful, serve, backups, --heartbeat, /tmp/alive]
    environment: &backup-environment
      WAKEFUL_REDIS_URL_FILE: /config/kernel/redis_url
      WAKEFUL_NATS_URL_FILE: /config/memory/nats_url
      WAKEFUL_QDRANT_URL_FILE: /config/memory/qdrant_url
      WAKEFUL_NEO4J_URL_FILE: /config/memory/neo4j_url
      WAKEFUL_GATEWAY_ENCRYPTION_KEY_FILE: /config/provider-gw/encryption_key
      WAKEFUL_WEBUI_HOME: /volumes/webui
      WAKEFUL_BACKUP_PASSPHRASE:
      WAKEFUL_TOKEN:
    networks: [bus, journal, stores]
    volumes: &backup-volumes
      - kernel-config:/config/kernel:ro
      - memory-config:/config/memory:ro
      - provider-gw-config:/config/provider-gw:ro
      - kernel-data:/data
      - webui-data:/volumes/webui
      - workspace:/data/workspace # never a folder of the host's, which a restore would replace
      - ./plugins/local:/data/plugins:ro,z
      - ./persona:/data/persona:ro,z
      - ./adapters:/data/adapters:ro,z
    depends_on:
      nats: { condition: service_healthy }
      redis: { condition: service_healthy }
    healthcheck: *heartbeat

  backup: # See docs/backup.md. It depends on nothing, or the first step's build would print into the archive.
    <<: *container
    profiles: [backup]
    restart: "no"
    image: wakeful:local
    pull_policy: never
    init: true
    logging: { driver: none } # the archive may pass through standard output
    entrypoint: [wakeful]
    command: [backup, --help]
    environment: *backup-environment
    networks: [bus, journal, stores]
    volumes: *backup-volumes

networks: # the servers cannot reach the internet, and only their own clients can reach them
  bus: { internal: true }
  journal: { internal: true }
  stores: { internal: true }

volumes:
  kernel-config:
  kernel-data:
  memory-config:
  memory-data:
  nats-config:
  nats-data:
  neo4j-config:
  neo4j-data:
  provider-gw-config:
  qdrant-config:
  qdrant-data:
  redis-config:
  redis-data:
  webui-config:
  webui-data:
  workspace:
