"""The fidelity gate. It shares no code with what made the output, so one fault cannot hide on both sides."""
