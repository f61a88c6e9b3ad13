swagger: "2.0"
host: api.example.com
basePath: /v1
paths:
  /a:
    post:
      summary: Two words
      parameters:
        - {name: n, in: formData, type: array, items: {type: string}, required: true}
