from hypothesis import HealthCheck, settings

# The same examples on every run, and no clock: the first one may have to compile.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
