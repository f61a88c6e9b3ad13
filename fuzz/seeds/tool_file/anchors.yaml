defaults: {timeout: 8}
tools:
  - &first
    function:
      name: a
      description: >
        Two
        lines
      parameters: {properties: {n: {enum: [NO, +49, "1.10", !!str 5]}}}
    endpoint:
      url: https://api.example.com/a # a comment
      auth:
        oauth2: {token_url: 'https://login.example.com', client_id: c, client_secret: hushhush}
  - <<: *first
    function: {name: b}
    timout: 1
