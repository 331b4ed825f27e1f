# Sayso, PostgreSQL and TLS. docs/deployment.md says how to start it.
name: sayso

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  sayso:
    <<: *confined
    build: ..
    environment:
      SAYSO_STORE: postgresql://sayso@database/sayso
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
      SAYSO_ORIGINS: ${SAYSO_ORIGINS:-}
      SAYSO_WORKERS: ${SAYSO_WORKERS:-2}
      FORWARDED_ALLOW_IPS: "*" # No port is published, so requests come only through the proxy.
    volumes:
      - keys:/var/lib/sayso/keys
      - models:/var/lib/sayso/models
    tmpfs: [/tmp]
    networks: [front, back]
    stop_grace_period: 35s # Requests in hand get 30.
    depends_on:
      database:
        condition: service_healthy

  database:
    <<: *confined
    image: postgres:17
    user: postgres
    environment:
      POSTGRES_USER: sayso
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes:
      - store:/var/lib/postgresql/data
    tmpfs: [/tmp, "/var/run/postgresql:mode=1777"]
    networks: [back]
    healthcheck:
      # By TCP, which the temporary server of the first start does not answer.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, sayso]
      interval: 5s
      retries: 12

  proxy:
    <<: *confined
    build: caddy
    cap_add: [NET_BIND_SERVICE]
    environment:
      SAYSO_DOMAIN: ${SAYSO_DOMAIN:?name the service, such as voice.example.com}
    ports: ["80:80", "443:443"]
    volumes:
      - certificates:/data
    networks: [front]
    depends_on: [sayso]

networks:
  front:
  back:
    internal: true

volumes:
  store:
  keys:
  models:
  certificates:
