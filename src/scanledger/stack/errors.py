class StackError(Exception):
    """The local stack could not be installed, started or stopped. The message is meant for the user."""
