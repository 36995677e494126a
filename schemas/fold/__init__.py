"""The pure folds: state and an event in, state and a verdict out."""
