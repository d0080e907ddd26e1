"""Make language models produce exactly the output you ask for.

`__init__.pyi` lists the public names. Each is imported when it is first used, so that a program which only compiles
grammars does not wait for the decode loop, and `structgen --help` waits for neither.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
