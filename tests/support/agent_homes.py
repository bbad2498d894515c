"""The real coding agents: where `make test` put them, and how they are pointed at the scripted model."""

import importlib.util
import json
import sys
from functools import cache
from pathlib import Path

import pytest

FROM_PYPI = {"claude": ("claude_agent_sdk", "_bundled/claude"), "codex": ("codex_cli_bin", "bin/codex")}
FROM_NPM = Path(sys.prefix) / "agents/bin"
NPM_AGENTS = ("gemini", "grok", "opencode", "pi", "qodercli", "qwen")

CODEX_CONFIG = """\
model_provider = "scripted"
check_for_update_on_startup = false
[analytics]
enabled = false
[feedback]
enabled = false
[features]
plugins = false
[sandbox_workspace_write]
exclude_slash_tmp = true # the made-up machine lies there, and would be writable all over
[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
request_max_retries = 0
stream_max_retries = 0
"""

GROK_CONFIG = """\
[cli]
auto_update = false
[features]
telemetry = false
remote_fetch = false
[models]
default = "scripted"
max_retries = 0
[model.scripted]
reasoning_efforts = [{{ value = "low" }}, {{ value = "medium", default = true }}, {{ value = "high" }}]
model = "scripted"
base_url = "{url}/v1"
api_key = "dummy"
context_window = 128000
[model.other]
model = "other"
base_url = "{url}/v1"
api_key = "dummy"
context_window = 128000
"""

MODELS = ("scripted", "other")
QUIET = {
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


@cache
def pinned_programs():
    """By the name that each has on PATH. Those from npm are there only where Node.js is."""
    programs = {path.name: path for path in FROM_NPM.glob("*")}
    for name, (package, path) in FROM_PYPI.items():
        spec = importlib.util.find_spec(package)
        assert spec, f"{package} is missing: `make test` installs the pinned agents"
        programs[name] = Path(spec.origin).parent / path
    return programs


def require(program):
    """Skip the test if this is an agent from npm that is missing."""
    if program in NPM_AGENTS and program not in pinned_programs():
        pytest.skip(f"{program} is not installed: `make test` needs Node.js 22 or micromamba for that")


def pinned_program(name):
    require(name)
    return pinned_programs()[name]


def configure(home, workspace, url):
    """Write each agent's configuration under `home`, and return the variables that they need.

    Approval settings stay at each agent's default: setting them is Cockpit's job.
    """
    for name, content in configuration(workspace, url).items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content if isinstance(content, str) else json.dumps(content))
    unwanted = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE")
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "GEMINI_API_KEY": "dummy",
        "GOOGLE_GEMINI_BASE_URL": url,
        "GROK_TELEMETRY_ENABLED": "0",
        **{f"{provider}_BASE_URL": f"{url}/v1" for provider in ("LMSTUDIO", "OLLAMA", "OPENAI", "OPENROUTER")},
        "NODE_COMPILE_CACHE": str(FROM_NPM.with_name("compile-cache")),  # or each test's home would begin without one
        "OPENAI_API_KEY": "dummy",
        **{f"OPENCODE_DISABLE_{feature}": "1" for feature in unwanted},
        "PI_OFFLINE": "1",
        "PI_SKIP_VERSION_CHECK": "1",
        "PI_TELEMETRY": "0",
        "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
        "SCRIPTED_KEY": "dummy",
    }


def configuration(workspace, url):
    """The content of each file, by its path under the home."""
    api = f"{url}/v1"
    return {
        ".codex/config.toml": CODEX_CONFIG.format(url=url),
        ".config/opencode/opencode.json": {
            "$schema": "https://opencode.ai/config.json",  # OpenCode adds it to a file that lacks it
            "model": "scripted/scripted",
            "autoupdate": False,
            "share": "disabled",
            "enabled_providers": ["scripted"],
            "provider": {
                "scripted": {
                    "npm": "@ai-sdk/openai-compatible",
                    "options": {"baseURL": api, "apiKey": "dummy"},
                    "models": {
                        model: {"reasoning": True, "modalities": {"input": ["text", "image"], "output": ["text"]}}
                        for model in MODELS
                    },
                }
            },
        },
        ".gemini/settings.json": {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-flash"},
            **QUIET,
        },
        ".gemini/trustedFolders.json": {str(workspace): "TRUST_FOLDER"},
        ".grok/config.toml": GROK_CONFIG.format(url=url),
        ".pi/agent/models.json": {
            "providers": {
                "scripted": {
                    "baseUrl": api,
                    "api": "openai-responses",
                    "apiKey": "dummy",
                    "models": [
                        {
                            "id": model,
                            "reasoning": True,
                            "input": ["text", "image"],
                            "cost": {"input": 1, "output": 10, "cacheRead": 0, "cacheWrite": 0},
                        }
                        for model in MODELS
                    ],
                }
            }
        },
        ".pi/agent/settings.json": {
            "defaultProvider": "scripted",
            "defaultModel": "scripted",
            "retry": {"enabled": False},
            "compaction": {"keepRecentTokens": 1},
        },
        ".qwen/settings.json": {
            "security": {"auth": {"selectedType": "openai"}},
            "model": {"name": "scripted"},
            "memory": {"enableManagedAutoMemory": False},
            "modelProviders": {
                "openai": [
                    {
                        "id": model,
                        "baseUrl": api,
                        "envKey": "OPENAI_API_KEY",
                        "generationConfig": {"modalities": {"image": True}},
                    }
                    for model in MODELS
                ]
            },
            **QUIET,
        },
    }
