"""What can go wrong with a request."""

from federation.api.errors import FederationError


class KubeError(FederationError):
    """A request that did not succeed."""


class Unreachable(KubeError):
    """No answer came. A write may or may not have happened."""


class ApiError(KubeError):
    """The server answered with a failure."""

    def __init__(self, code: int, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.code = code
        self.retry_after = retry_after

    @staticmethod
    def of(code: int, message: str, retry_after: float = 0) -> "ApiError":
        return _BY_CODE.get(code, ApiError)(code, message, retry_after)


class Forbidden(ApiError):
    """RBAC, a quota or an admission plug-in said no."""


class NotFound(ApiError):
    pass


class Conflict(ApiError):
    """The object already exists, or has changed since it was read."""


class Expired(ApiError):
    """The resource version is too old to resume from."""


class Refused(ApiError):
    """The object is not valid. Sending it again will not help."""


_BY_CODE = {
    400: Refused,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    410: Expired,
    413: Refused,
    422: Refused,
}
