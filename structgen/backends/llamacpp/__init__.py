"""llama.cpp as an engine, and the finding and converting of its models. No other package imports llama_cpp."""
