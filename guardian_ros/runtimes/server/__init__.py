"""A model behind a server that speaks OpenAI's chat protocol, whether hosted or your own."""

from guardian_ros.runtimes.server.runtime import ServerRuntime

__all__ = ["ServerRuntime"]
