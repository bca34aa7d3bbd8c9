- id: exitgate-lint
  name: exitgate lint
  description: Fail on a model vendor's SDK imported outside the allowed modules.
  entry: exitgate lint
  language: python
  types: [python]
