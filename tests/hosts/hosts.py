"""How each host is pointed at the scripted model, and run without a terminal or an account."""

import json
from dataclasses import dataclass, field

from apis.common import Json
from deferred_tools import CodingModel, SearchingModel
from folder import PAGE_URI
from model import URL, Model
from paths import INSTALLED

TASK = "Follow the deploy guide."
OPENAI = {"OPENAI_BASE_URL": f"{URL}/v1", "OPENAI_API_KEY": "none"}


@dataclass
class Host:
    # Up to any comma, this is also the host's heading in docs/agents.md.
    name: str
    command: list[str]
    environment: dict[str, str]
    model: type[Model] = Model
    # Files for the home directory, which is otherwise empty.
    files: dict[str, str] = field(default_factory=dict)
    # The host's own tools for MCP resources, each with arguments to try it with.
    resource_tools: dict[str, Json] = field(default_factory=dict)
    # A framework's set-up is a program for `command` to run. Any other's is a shell command.
    is_framework: bool = False


def framework(name: str, key: str) -> Host:
    python = INSTALLED / key / "bin/python"
    environment = OPENAI | {"OPENAI_AGENTS_DISABLE_TRACING": "1"}
    return Host(name, [str(python), "-c"], environment, is_framework=True)


CODEX_CONFIG = f"""
model_provider = "scripted"
model_providers.scripted = {{ name = "scripted", base_url = "{URL}/v1", wire_api = "responses" }}
"""

GEMINI_SETTINGS = {"security": {"auth": {"selectedType": "gemini-api-key"}}}

OPENCODE_CONFIG = {
    "model": "scripted/scripted",
    "provider": {
        "scripted": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{URL}/v1"},
            "models": {"scripted": {}},
        }
    },
}

# Codex and opencode give these tools the same names.
SNAKE_CASE_RESOURCE_TOOLS: dict[str, Json] = {
    "list_mcp_resources": {},
    "list_mcp_resource_templates": {},
    "read_mcp_resource": {"server": "docs", "uri": PAGE_URI},
}


def codex(name: str, flags: list[str], model: type[Model]) -> Host:
    command = ["codex", "exec", "--skip-git-repo-check", *flags, TASK]
    files = {".codex/config.toml": CODEX_CONFIG}
    return Host(name, command, {}, model, files, SNAKE_CASE_RESOURCE_TOOLS)


HOSTS = {
    "claude": Host(
        "Claude Code",
        ["claude", "-p", TASK, "--allowedTools", "mcp__docs"],
        {
            "ANTHROPIC_BASE_URL": URL,
            "ANTHROPIC_API_KEY": "none",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        },
        model=SearchingModel,
        resource_tools={
            "ListMcpResourcesTool": {},
            "ReadMcpResourceTool": {"server": "docs", "uri": PAGE_URI},
        },
    ),
    "codex": codex("Codex", [], CodingModel),
    "codex-unknown-model": codex(
        "Codex, with a model that it does not know", ["--model", "scripted"], Model
    ),
    "gemini": Host(
        "Gemini CLI",
        ["gemini", "--model", "gemini-2.5-pro", "--allowed-mcp-server-names", "docs", "-p", TASK],
        {
            "GOOGLE_GEMINI_BASE_URL": URL,
            "GEMINI_API_KEY": "none",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        },
        files={".gemini/settings.json": json.dumps(GEMINI_SETTINGS)},
        resource_tools={"list_mcp_resources": {}, "read_mcp_resource": {"uri": PAGE_URI}},
    ),
    "opencode": Host(
        "opencode",
        ["opencode", "run", TASK],
        {"OPENCODE_CONFIG_CONTENT": json.dumps(OPENCODE_CONFIG)},
        resource_tools=SNAKE_CASE_RESOURCE_TOOLS,
    ),
    "copilot": Host(
        "Copilot CLI",
        ["copilot", "-p", TASK, "--allow-tool", "docs"],
        {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1",
            "COPILOT_MODEL": "scripted",
        },
    ),
    "pydantic-ai": framework("Pydantic AI", "pydantic-ai"),
    "openai-agents": framework("OpenAI Agents SDK", "openai-agents"),
    "langchain": framework("LangChain", "langchain"),
}
