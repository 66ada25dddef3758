# Production on one machine. docs/deployment.md says what goes in .env.
name: jornadas

x-portal: &portal
  build: .
  init: true
  env_file: .env
  environment:
    DATABASE_URL: postgresql://jornadas:${POSTGRES_PASSWORD:?}@postgres/jornadas
    REDIS_URL: redis://valkey
    CRM_BACKEND_PUBLIC_URL: https://${DOMAIN:?}
    JORNADAS_TRUSTED_PROXIES: 1
    JORNADAS_LOG_LEVEL: ${JORNADAS_LOG_LEVEL:-info}
  logging:
    driver: local # Rotates by itself.

x-serving: &serving
  <<: *portal
  restart: unless-stopped
  depends_on:
    migrate:
      condition: service_completed_successfully
    valkey:
      condition: service_started

services:
  web:
    <<: *serving
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]

  worker:
    <<: *serving
    command: [worker]
    stop_grace_period: 180s # STOP_GRACE_SECONDS in portal/core/deadlines.py

  # Also runs the other commands: docker compose run --rm migrate preflight
  migrate:
    <<: *portal
    command: [migrate]
    volumes:
      - backups:/backups
    depends_on:
      postgres:
        condition: service_healthy

  proxy:
    image: caddy:2
    restart: unless-stopped
    command: [caddy, reverse-proxy, --from, "${DOMAIN:?}", --to, "web:8000"]
    ports: ["80:80", "443:443"]
    volumes:
      - certificates:/data

  postgres:
    image: postgres:17
    restart: unless-stopped
    # Failed statements and their details quote customers' data.
    command: [postgres, -c, log_error_verbosity=terse, -c, log_min_error_statement=panic]
    shm_size: 256mb
    environment:
      POSTGRES_USER: jornadas
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, jornadas]
      interval: 5s
      retries: 12
    volumes:
      - database:/var/lib/postgresql/data

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    command: [valkey-server, --save, ""]

volumes:
  backups:
  certificates:
  database:
