"""An HTTP server for one `Model`, for clients of OpenAI's API, of Anthropic's and of llama-server.

A request passes `Guard` (who may ask) and `Admission` (how much, and for how long), and then a module of `routes`,
which reads its body, starts its `Generations`, and puts their results in its API's shape.

Constraints compile in other processes, so a slow one holds up nobody. Masks and validation run in the model's one loop,
where a highly ambiguous grammar or a pattern that backtracks can delay other clients.
"""

from importlib.util import find_spec

from structgen._internal.extras import missing_extra

if not all(
    map(find_spec, ["async_lru", "fastapi", "loky", "pebble", "prometheus_client", "python_multipart", "uvicorn"])
):
    raise missing_extra("The server", "server")

from structgen.server.app import create_app
from structgen.server.listening import serve
from structgen.server.settings import ServerSettings

__all__ = ["ServerSettings", "create_app", "serve"]
