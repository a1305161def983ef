"""One LangGraph state machine a file, and what they share."""
