"""The wire formats of the model APIs, one to a module."""

from . import chat_completions, generate_content, messages, responses
from .common import Api

BY_PATH_SUFFIX: dict[str, Api] = {
    "/chat/completions": chat_completions,
    ":streamGenerateContent": generate_content,
    "/messages": messages,
    "/responses": responses,
}


def api_at(path: str) -> Api | None:
    for suffix, api in BY_PATH_SUFFIX.items():
        if path.endswith(suffix):
            return api
    return None
