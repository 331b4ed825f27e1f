# Caddy's own image runs as root.
FROM caddy:2
COPY --chmod=644 Caddyfile /etc/caddy/Caddyfile
RUN chown -R 10002:10002 /data
USER 10002:10002
