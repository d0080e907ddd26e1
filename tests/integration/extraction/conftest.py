from tests.integration.decoding.conftest import load_tiny, script, scripted, tiny  # noqa: F401
