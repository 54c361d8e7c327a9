"""Settings, planning, the cache, engines and run records."""
