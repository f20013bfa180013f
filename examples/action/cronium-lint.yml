# Copy to .github/workflows/, and replace OWNER with the owner of your copy of cronium.
name: Check schedules

on:
  pull_request:
    paths: [".github/workflows/**", ".gitea/workflows/**"]

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: OWNER/cronium@main # a commit's id is safer
