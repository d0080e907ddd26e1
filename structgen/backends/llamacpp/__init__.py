"""llama.cpp as an engine, and the finding and converting of its models. No other package imports llama_cpp.

structgen calls `llama_decode` itself, since `Llama`'s own loop can neither skip forced tokens nor fail closed.
"""
