name: time
version: 1.0.0
description: The current time, time zones, and arithmetic on dates.
settings:
  timezone: {default: UTC, description: "The zone to use when a call names none, such as Europe/Paris."}
