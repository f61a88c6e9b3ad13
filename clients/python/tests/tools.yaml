signing_secret: a-secret-for-the-tests
agents:
  host: [find_tables]
tools:
  - type: function
    function:
      name: find_tables
      description: List free tables.
      parameters:
        type: object
        properties: {day: {$ref: "#/$defs/day"}}
        required: [day]
        $defs: {day: {type: string, enum: [friday, saturday]}}
    endpoint: {url: "${ENDPOINT_URL}/tables", method: GET}
    timeout: 60
  - type: function
    function:
      name: book_table
      description: Book a table.
      parameters:
        type: object
        properties:
          time: {type: string}
          phone: {const: "{{call.customer_number?}}"}
          turn: {const: "{{call.turn}}"}
        required: [time]
    endpoint: {url: "${ENDPOINT_URL}/bookings"}
    timeout: 60
    response: {vars: {booking_id: id}, max_chars: 500000}
    speech: [{after: 0, text: "One moment."}]
  - type: function
    function: {name: ring_bell, description: Has a short timeout.}
    endpoint: {url: "${ENDPOINT_URL}/bell"}
    timeout: 0.2
  - type: function
    function: {name: page_waiter, description: Its timeout covers each attempt.}
    endpoint: {url: "${ENDPOINT_URL}/pages"}
    retry: any_failure
    timeout: 10
