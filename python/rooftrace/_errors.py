"""The one exception of the package."""


class Error(RuntimeError):
    """rooftrace could not record or report. The message names the cause and the fix."""

    def __init__(self, message: str, kind: str = "other") -> None:
        super().__init__(message)
        self.kind = kind
        """The C API's status in lower case, such as `no_gpu` or `too_late`; or `other`."""
