from tests.cli.running import in_scratch_folder  # noqa: F401
from tests.integration.decoding.conftest import load_tiny, tiny  # noqa: F401
