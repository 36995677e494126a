"""A request that is turned down."""

from http import HTTPStatus
from typing import Any

from scanledger.schemas.views import Problem


class Denied(Exception):
    """Carries the same problem to every interface. It never quotes a document or its metadata."""

    def __init__(self, status: int, reason: str, detail: str, **more: Any) -> None:
        super().__init__(detail)
        self.problem = Problem(HTTPStatus(status).phrase, status, detail, reason, **more)

    @classmethod
    def of(cls, problem: Problem) -> "Denied":
        denied = cls(500, problem.reason, problem.detail)
        denied.problem = problem
        return denied

    def __reduce__(self) -> tuple[Any, ...]:
        """So that a client in a process pool can raise it."""
        return Denied.of, (self.problem,)


def not_found(what: str) -> Denied:
    return Denied(404, "not-found", f"There is no such {what}.")


def invalid(field: str, why: str) -> Denied:
    return Denied(422, "invalid-request", f"{field}: {why}", field=field)
