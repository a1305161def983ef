"""What `extract` returns."""

from ecpe.schema import Result


class Results(list[Result]):
    """A list of results, one a document."""
