- id: cronium-lint
  name: cronium lint
  description: Check cronium annotations, and warn when a moved schedule would double or drop a run.
  entry: cronium lint
  language: python
  files: ^\.(github|gitea)/workflows/[^/]+\.ya?ml$
  # The default would leave out symbolic links.
  types: []
  # One process sees all the files, which it needs to follow renames.
  require_serial: true
  # Otherwise the warnings of a hook that passes are hidden.
  verbose: true
