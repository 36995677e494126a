"""The contract: events, identity, reason codes and the lifecycle fold. Nothing here talks to a service."""
