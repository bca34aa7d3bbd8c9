sources:
  billing: {labels: [TENANT_PRIVATE], fields: {customer: PERSON}}
connectors:
  mail:
    command: [python, mail_server.py]
    env: [MAILBOX]
    tools:
      send_email: {sink: notify, destination: to, allow: ["*@example.com"]}
