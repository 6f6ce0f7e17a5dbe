# Whichever service starts first creates the topics. Only the detector can read unmasked video.
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: resight-ingest
  labels: {strimzi.io/cluster: kafka}
spec:
  authentication: {type: scram-sha-512}
  authorization:
    type: simple
    acls:
      - {resource: {type: topic, name: frames}, operations: [Create, Describe, DescribeConfigs, Write]}
      - {resource: {type: topic, name: files}, operations: [Create, Describe, DescribeConfigs, Write]}
      - {resource: {type: topic, name: tracklets}, operations: [Create, Describe, DescribeConfigs]}
      - {resource: {type: topic, name: sightings}, operations: [Create, Describe, DescribeConfigs]}
      - {resource: {type: topic, name: erasures}, operations: [Create, Describe, DescribeConfigs]}
      - {resource: {type: topic, name: rejected}, operations: [Create, Describe, DescribeConfigs]}
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: resight-detector
  labels: {strimzi.io/cluster: kafka}
spec:
  authentication: {type: scram-sha-512}
  authorization:
    type: simple
    acls:
      - {resource: {type: topic, name: frames}, operations: [Create, Describe, DescribeConfigs, Read]}
      - {resource: {type: topic, name: files}, operations: [Create, Describe, DescribeConfigs, Read]}
      - {resource: {type: topic, name: tracklets}, operations: [Create, Describe, DescribeConfigs, Write]}
      - {resource: {type: topic, name: sightings}, operations: [Create, Describe, DescribeConfigs]}
      - {resource: {type: topic, name: erasures}, operations: [Create, Describe, DescribeConfigs]}
      - {resource: {type: topic, name: rejected}, operations: [Create, Describe, DescribeConfigs, Write]}
      - {resource: {type: group, name: resight-detector}, operations: [Read]}
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: resight-embedder
  labels: {strimzi.io/cluster: kafka}
spec:
  authentication: {type: scram-sha-512}
  authorization:
    type: simple
    acls:
      - {resource: {type: topic, name: frames}, operations: [Create, Describe, DescribeConfigs]}
      - {resource: {type: topic, name: files}, operations: [Create, Describe, DescribeConfigs]}
      - {resource: {type: topic, name: tracklets}, operations: [Create, Describe, DescribeConfigs, Read]}
      - {resource: {type: topic, name: sightings}, operations: [Create, Describe, DescribeConfigs, Write]}
      - {resource: {type: topic, name: erasures}, operations: [Create, Describe, DescribeConfigs]}
      - {resource: {type: topic, name: rejected}, operations: [Create, Describe, DescribeConfigs, Write]}
      - {resource: {type: group, name: resight-embedder}, operations: [Read]}
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: resight-matcher
  labels: {strimzi.io/cluster: kafka}
spec:
  authentication: {type: scram-sha-512}
  authorization:
    type: simple
    acls:
      - {resource: {type: topic, name: frames}, operations: [Create, Describe, DescribeConfigs]}
      - {resource: {type: topic, name: files}, operations: [Create, Describe, DescribeConfigs]}
      - {resource: {type: topic, name: tracklets}, operations: [Create, Describe, DescribeConfigs]}
      - {resource: {type: topic, name: sightings}, operations: [Create, Describe, DescribeConfigs, Read, Write]}
      - {resource: {type: topic, name: erasures}, operations: [Create, Describe, DescribeConfigs, Read, Write]}
      - {resource: {type: topic, name: rejected}, operations: [Create, Describe, DescribeConfigs, Write]}
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: resight-scaler
  labels: {strimzi.io/cluster: kafka}
spec:
  authentication: {type: scram-sha-512}
  authorization:
    type: simple
    acls:
      - {resource: {type: topic, name: frames}, operations: [Describe]}
      - {resource: {type: topic, name: files}, operations: [Describe]}
      - {resource: {type: topic, name: tracklets}, operations: [Describe]}
      - {resource: {type: group, name: resight-detector}, operations: [Describe]}
      - {resource: {type: group, name: resight-embedder}, operations: [Describe]}
