# Copy to .github/workflows/, and replace OWNER and the registry's address. The secret
# CRONIUM_REGISTRY_TOKEN is a token that can push to the registry's repository, and to nothing else.
name: Export schedules

on:
  push:
    branches: [main]
    paths: [".github/workflows/**", ".gitea/workflows/**"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sync:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: OWNER/cronium@main # a commit's id is safer
        with:
          mode: sync
          registry: https://github.com/OWNER/cronium-registry.git
          registry-token: ${{ secrets.CRONIUM_REGISTRY_TOKEN }}
