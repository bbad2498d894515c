"""The providers whose models the built-in agent can use. A model's id is `provider/name`."""

import os
from dataclasses import dataclass

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
TIERS = ("standard", "fast")
CONTEXT_TOKENS = 1_000_000  # every model listed here has at least this context window


@dataclass(frozen=True)
class Provider:
    name: str
    label: str
    default_url: str
    is_local: bool = False  # needs no key, and is asked which models it has
    models: tuple[str, ...] = ()  # the first is the default; any other name works too
    tiers: tuple[str, ...] = ()

    @property
    def key_variable(self) -> str:
        return f"{self.name.upper()}_API_KEY"

    @property
    def url(self) -> str:
        return (os.environ.get(f"{self.name.upper()}_BASE_URL") or self.default_url).rstrip("/")


OPENAI = Provider(
    "openai", "OpenAI", "https://api.openai.com/v1", models=("gpt-6.2-sol", "gpt-6.3-astra", "gpt-6-luna"), tiers=TIERS
)
ANTHROPIC = Provider(
    "anthropic",
    "Anthropic",
    "https://api.anthropic.com",
    models=("claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-5-5"),
)
OPENROUTER = Provider(
    "openrouter",
    "OpenRouter",
    "https://openrouter.ai/api/v1",
    models=("openai/gpt-6.2-sol", "anthropic/claude-sonnet-5.5"),
)
OLLAMA = Provider("ollama", "Ollama", "http://127.0.0.1:11434/v1", is_local=True)
LM_STUDIO = Provider("lmstudio", "LM Studio", "http://127.0.0.1:1234/v1", is_local=True)

# In the order in which a default model is looked for.
PROVIDERS = {provider.name: provider for provider in (OPENAI, ANTHROPIC, OPENROUTER, OLLAMA, LM_STUDIO)}
