"""`--engine ray`. Documents go from `session` to `driver`, and through Ray Data to each `worker`.

The caller's process never imports Ray, which reads its settings once, on import, writes to the
terminal, takes over signals, and ends a process that has lost its cluster.
"""
