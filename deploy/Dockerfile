# From the repository's root: docker build --file deploy/Dockerfile --tag cronium .
FROM python:3.13-slim AS build
COPY pyproject.toml README.md LICENSE /source/
COPY cronium_lint /source/cronium_lint
RUN python -m venv /opt/cronium && /opt/cronium/bin/pip install --no-cache-dir '/source[server]'

FROM python:3.13-slim
# git and ssh reach a git registry, and tini reaps the helpers that they leave behind.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 cronium \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/cronium --create-home cronium
COPY --from=build /opt/cronium /opt/cronium

ENV PATH=/opt/cronium/bin:$PATH \
    CRONIUM_STATE=/var/lib/cronium/cronium.db \
    XDG_CACHE_HOME=/var/lib/cronium/cache
USER 10001:10001
WORKDIR /var/lib/cronium
VOLUME /var/lib/cronium
EXPOSE 8080
HEALTHCHECK --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["tini", "--", "cronium"]
CMD ["dispatch", "--listen", "0.0.0.0:8080"]
