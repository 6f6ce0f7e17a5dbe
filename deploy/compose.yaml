# One machine. Only the matcher's ports are published, and only on 127.0.0.1.
name: resight

x-service: &service
  image: resight:cpu
  build: {context: .., dockerfile: deploy/Dockerfile, target: cpu}
  environment:
    RESIGHT_KAFKA: kafka:9092
    RESIGHT_REDIS: redis:6379
    RESIGHT_LISTEN: 0.0.0.0:50051
    RESIGHT_ALLOW_PLAINTEXT: "true"  # its network does not leave the machine
    RESIGHT_METRICS: 0.0.0.0:9464
  read_only: true
  cap_drop: [ALL]
  tmpfs: [/tmp]
  volumes: [cache:/cache]
  restart: unless-stopped
  stop_grace_period: 60s

services:
  ingest: {<<: *service, command: [run, ingest]}
  detector: {<<: *service, command: [run, detector]}
  embedder: {<<: *service, command: [run, embedder]}
  matcher:
    <<: *service
    command: [run, matcher, --name, matcher, --console, "0.0.0.0:50080"]
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:50080:50080"]
    tmpfs: []  # the console holds an upload in /tmp, and one may be larger than memory
    volumes: [cache:/cache, shard:/data, /tmp]
  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: [kafka:/var/lib/kafka/data]
    restart: unless-stopped
  redis:
    image: redis:8
    command: [redis-server, --appendonly, "yes"]
    volumes: [redis:/data]
    restart: unless-stopped

volumes: {cache: {}, shard: {}, kafka: {}, redis: {}}
