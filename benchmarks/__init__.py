"""Speed and memory. Run each from the project's root: `python -m benchmarks.NAME`."""
