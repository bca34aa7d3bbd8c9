providers:
  local: {api: openai, url: "http://127.0.0.1:11434/v1", model: llama3}
sources:
  schema: {labels: [TENANT_PRIVATE], schema_lookup: true}   # its names stay out of answers
  warehouse:
    labels: [TENANT_PRIVATE]
    fields: {cust_nm: PERSON, tel_no: PHONE}
