"""Where a run's documents are worked on."""

from collections.abc import Sequence

from ecpe.runs.session import Session
from ecpe.runs.settings import Settings


def session_for(settings: Settings, labels: Sequence[str] | None = None) -> Session:
    if settings.engine == "ray":
        from ecpe.runs.cluster.session import RaySession

        return RaySession(settings, labels)
    return Session(settings, labels)
