# A restaurant's three tools. `sidecall demo` serves this file, with a booking service of its own behind BOOKING_URL.
signing_secret: ${BOOKING_SECRET}

tools:
  - type: function
    function:
      name: find_tables
      description: List the times at which a table is free on a day of the coming week.
      parameters:
        type: object
        properties:
          day: {type: string, enum: [thursday, friday, saturday, sunday]}
          guests: {type: integer, minimum: 1, maximum: 8}
        required: [day, guests]
    endpoint:
      url: ${BOOKING_URL}/tables
      method: GET # so it is a read, which may be retried freely
    speech:
      - {after: 0.3, text: "One moment, I am looking for a table for {{args.guests}}."}

  - type: function
    function:
      name: book_table
      description: Book a table for the caller, at one of the free times.
      parameters:
        type: object
        properties:
          day: {type: string, enum: [thursday, friday, saturday, sunday]}
          time: {type: string, description: A time that find_tables gave}
          guests: {type: integer, minimum: 1, maximum: 8}
          phone: {const: "{{call.customer_number?}}"} # the model neither sees nor sets this
        required: [day, time, guests]
    endpoint:
      url: ${BOOKING_URL}/bookings
    response:
      vars: {booking_id: booking.id} # kept for the rest of the call
      select: [booking.day, booking.time, booking.guests] # all that the model reads

  - type: function
    function:
      name: cancel_booking
      description: Cancel the booking that was made in this call.
    endpoint:
      url: ${BOOKING_URL}/bookings/{{booking_id}}
      method: DELETE
