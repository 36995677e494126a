"""The agents, the dispatcher, and the document work."""
