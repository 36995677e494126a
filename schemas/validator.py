"""The validator's version. It goes on the log with every verdict, so raise it when a rule changes."""

VALIDATOR = "scanledger-validator/1"
