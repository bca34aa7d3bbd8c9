providers:
  local: {api: openai, url: "http://127.0.0.1:11434/v1", model: llama3.1}  # name your model here
sources:
  crm: {labels: [TENANT_PRIVATE], fields: {customer: PERSON}}
tools:
  find_ticket: {source: crm}
  send_email: {sink: notify, destination: to, allow: ["*@example.com"], approval: always}
