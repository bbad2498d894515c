"""`make bench`: each target is a ratio of two things measured in one run. `docs/dev/performance.md` has the method."""
