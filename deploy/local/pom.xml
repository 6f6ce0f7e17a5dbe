<project xmlns="http://maven.apache.org/POM/4.0.0">
  <!-- Only names the jars of a Kafka broker, for the tests and `make cluster`. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>resight</groupId>
  <artifactId>kafka-broker</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>4.4.0</version>
    </dependency>
  </dependencies>
</project>
