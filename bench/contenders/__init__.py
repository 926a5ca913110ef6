"""What each contender does, in a process and an environment of its own. See bench.worker."""
