from tests.integration.generation.conftest import load_tiny, script, tiny  # noqa: F401
