"""One stage as a service among others: on Kafka, with Redis, behind gRPC."""
