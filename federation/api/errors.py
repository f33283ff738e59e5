"""Errors that a person can act on. The command line prints them without a traceback."""


class FederationError(Exception):
    """A failure whose message is meant for the user."""


class Invalid(FederationError):
    """Input that cannot be honoured, with the path of the field at fault."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"{field}: {cause}")
        self.field = field
        self.cause = cause
