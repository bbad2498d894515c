"""Finds the models that can be used, and connects to one."""

import asyncio
import json
import os
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from http.client import HTTPException
from ipaddress import ip_address
from typing import cast
from urllib.parse import urlsplit

from pydantic_ai import exceptions
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings, ThinkingLevel

from cockpit_server.host.agents.builtin import keys, providers
from cockpit_server.host.agents.builtin.providers import PROVIDERS, Provider
from cockpit_server.host.agents.events import Failure
from cockpit_server.host.agents.runtime import AgentError, Selection
from cockpit_server.protocol.agents import ModelChoice
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.tasks import ErrorReason

_LISTING_SECONDS = 10  # generous for a busy local provider; one that is not running refuses at once
_BAD_CONTENT = (400, 413, 415, 422)  # HTTP statuses
_NO_MODEL = (
    "Cockpit Agent has no model to use. Store a key with `cockpit settings set agents.credential.openai --stdin` "
    "(or .anthropic, or .openrouter), or start Ollama or LM Studio. To look around without one, run `cockpit demo`."
)


@dataclass(frozen=True)
class Endpoint:
    provider: Provider
    model: Model
    settings: ModelSettings


class Models:
    def __init__(self, secrets: set[str]) -> None:
        self.catalogue: list[ModelChoice] = []
        self._secrets = secrets  # every key that is read is added, so that it can be redacted

    async def discover(self) -> None:
        offers = await asyncio.gather(*(asyncio.to_thread(self._models_of, each) for each in PROVIDERS.values()))
        self.catalogue = [choice for offer in offers for choice in offer]
        for first in self.catalogue[:1]:
            first.is_default = True

    def resolve(self, selection: Selection) -> Selection:
        if not (selection.model or self.catalogue):
            raise AgentError(_NO_MODEL, ErrorReason.SIGNED_OUT)
        return selection.model_copy(update={"model": selection.model or self.catalogue[0].id})

    async def endpoint(self, selection: Selection) -> Endpoint:
        """The key is read each time, so that a newly stored key takes effect."""
        prefix, _, name = (selection.model or "").partition("/")
        if not (name and (provider := PROVIDERS.get(prefix))):
            raise AgentError(f"Name the model {selection.model!r} as provider/name, with: {', '.join(PROVIDERS)}.")
        key = await asyncio.to_thread(self._key, provider)
        if not (key or provider.is_local):
            raise AgentError(
                f"There is no key for {provider.label}. {_how_to_sign_in(provider)}", ErrorReason.SIGNED_OUT
            )
        settings = ModelSettings(cache=True)
        if selection.effort:
            settings["thinking"] = selection.effort != "none" and cast(ThinkingLevel, selection.effort)
        if selection.service_tier == "fast":
            if not provider.tiers:
                raise AgentError(f"{provider.label} has no fast tier.")
            settings["service_tier"] = "priority"
        return Endpoint(provider, _model(provider, name, key or "none"), settings)

    def _key(self, provider: Provider) -> str | None:
        key = os.environ.get(provider.key_variable, "").strip() or None
        if not (key or provider.is_local):
            with suppress(CockpitError):
                key = keys.read(provider)
        if key:
            self._secrets.add(key)
        return key

    def _models_of(self, provider: Provider) -> list[ModelChoice]:
        key = self._key(provider)
        names = _installed(provider, key) if provider.is_local else list(provider.models) if key else []
        return [
            ModelChoice(
                id=f"{provider.name}/{name}",
                label=name,
                description=provider.label,
                efforts=list(providers.EFFORTS),
                service_tiers=list(provider.tiers),
                context_tokens=None if provider.is_local else providers.CONTEXT_TOKENS,
            )
            for name in names
        ]


def failure_of(error: exceptions.AgentRunError, provider: Provider) -> Failure:
    message = f"{provider.label}: {_explanation(error)}"
    match error:
        case exceptions.ModelAuthenticationError():
            return Failure(ErrorReason.SIGNED_OUT, f"{message}\n{_how_to_sign_in(provider)}")
        case exceptions.ModelQuotaExceededError():
            return Failure(ErrorReason.USAGE_LIMIT, message, window="credits")
        case exceptions.ModelContextWindowExceededError():
            return Failure(ErrorReason.CONTEXT_FULL, message)
        case exceptions.ModelConnectionError() if provider.is_local:
            return Failure(ErrorReason.PROVIDER_ERROR, f"{message}\nIs it serving at {provider.url}?")
    return Failure(ErrorReason.PROVIDER_ERROR, message)


def is_refusal_of_content(error: exceptions.AgentRunError) -> bool:
    is_too_long = isinstance(error, exceptions.ModelContextWindowExceededError)
    return isinstance(error, exceptions.ModelHTTPError) and error.status_code in _BAD_CONTENT and not is_too_long


def _explanation(error: exceptions.AgentRunError) -> str:
    match getattr(error, "body", None):
        case {"error": {"message": str(said)}} | {"message": str(said)}:
            return said
    return str(error)


def _how_to_sign_in(provider: Provider) -> str:
    storing = "" if provider.is_local else f", or run `cockpit settings set agents.credential.{provider.name} --stdin`"
    return f"Set {provider.key_variable}{storing}."


def _installed(provider: Provider, key: str | None) -> list[str]:
    """The models of a local provider, or none if it is not running."""
    with suppress(OSError, HTTPException, ValueError, LookupError, TypeError):
        request = urllib.request.Request(f"{provider.url}/models", headers={"Authorization": f"Bearer {key or 'none'}"})
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with without_proxy.open(request, timeout=_LISTING_SECONDS) as response:
            return [model["id"] for model in json.load(response)["data"] if "embed" not in model["id"]]
    return []


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


@cache
def _model(provider: Provider, name: str, key: str) -> Model:
    """Each SDK takes a second or more to load, so only the one in use is imported."""
    url = provider.url
    address = urlsplit(url)
    is_direct = provider.is_local or _is_loopback(address.hostname or "")
    no_proxy = {f"all://{address.netloc.rpartition('@')[2]}": None} if is_direct else {}
    if provider is providers.ANTHROPIC:
        import anthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        own_client = anthropic.DefaultAsyncHttpxClient(mounts=no_proxy) if is_direct else None
        return AnthropicModel(name, provider=AnthropicProvider(api_key=key, base_url=url, http_client=own_client))

    import openai
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.ollama import OllamaProvider
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    client = openai.DefaultAsyncHttpxClient(mounts=no_proxy) if is_direct else None
    if provider is providers.OPENAI:
        return OpenAIResponsesModel(name, provider=OpenAIProvider(api_key=key, base_url=url, http_client=client))
    if provider is providers.OPENROUTER:
        return OpenRouterModel(name, provider=OpenRouterProvider(api_key=key, base_url=url, http_client=client))
    if provider is providers.OLLAMA:
        return OpenAIChatModel(name, provider=OllamaProvider(api_key=key, base_url=url, http_client=client))
    compatible = OpenAICompatibleProvider(provider.name, api_key=key, base_url=url, http_client=client)
    return OpenAIChatModel(name, provider=compatible)
