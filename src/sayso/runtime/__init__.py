"""How work over a list runs: shards, the cache, threads, processes, a cluster, and the memory that they need."""
