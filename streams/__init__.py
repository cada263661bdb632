"""Kafka topics, intake and the Faust agents."""
