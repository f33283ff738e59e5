"""The API of the Apache Spark operator: spark.apache.org/v1."""
