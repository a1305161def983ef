"""Language models behind one small protocol. A back end never knows what an emotion is."""

from ecpe.backends.protocol import Backend, Choice, Question, Reply, Request, TransientError

__all__ = ["Backend", "Choice", "Question", "Reply", "Request", "TransientError"]
