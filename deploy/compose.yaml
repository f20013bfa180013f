# Once:  docker compose run --rm dispatcher init --org acme
# Then:  docker compose up --detach
name: cronium

x-cronium: &cronium
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  environment: {CRONIUM_CONFIG: /var/lib/cronium/cronium.yml} # init writes it, with scan: true
  env_file:
    - {path: cronium.env, required: false} # any other setting, as CRONIUM_<NAME>
  volumes:
    - state:/var/lib/cronium

services:
  dispatcher:
    <<: *cronium
    stop_grace_period: 60s
    ports:
      - 127.0.0.1:8080:8080 # the status page has no login

  # A watchdog pass outside the dispatcher's container, which reports it when that one is gone.
  watch:
    <<: *cronium
    entrypoint: [tini, -g, --, sh, -c, "while sleep 900; do cronium watch; done"]
    healthcheck: {disable: true}

volumes:
  state:
