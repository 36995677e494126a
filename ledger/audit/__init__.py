"""The sealed audit trail. `docs/auditors.md` gives its formats."""
