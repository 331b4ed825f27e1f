FROM python:3.11-slim AS build
WORKDIR /opt/build
RUN python3 -m venv tools && tools/bin/pip install --no-cache-dir uv
COPY pyproject.toml README.md LICENSE ./
COPY src src
# uv holds every package to the tested version in pyproject.toml.
RUN python3 -m venv --without-pip /opt/sayso \
    && tools/bin/uv pip install --python /opt/sayso --compile-bytecode --link-mode copy ".[postgres]"

FROM python:3.11-slim
COPY --from=build /opt/sayso /opt/sayso
RUN install -d -o 10001 -g 10001 -m 700 /var/lib/sayso/store /var/lib/sayso/keys /var/lib/sayso/models
# `sayso pull` keeps its download and the fitted model under HOME.
ENV PATH=/opt/sayso/bin:$PATH \
    HOME=/var/lib/sayso/models \
    SAYSO_STORE=/var/lib/sayso/store/sayso.db \
    SAYSO_KEY_FILE=/var/lib/sayso/keys/keys \
    SAYSO_HOST=0.0.0.0 \
    SAYSO_PORT=8000
VOLUME ["/var/lib/sayso/store", "/var/lib/sayso/keys", "/var/lib/sayso/models"]
WORKDIR /var/lib/sayso/models
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python3", "-c", "import os, urllib.request as u; u.urlopen('http://127.0.0.1:' + os.environ['SAYSO_PORT'] + '/health')"]
ENTRYPOINT ["sayso"]
CMD ["serve"]
