"""The Kafka client that every part shares."""
