"""Loopback stand-ins for the vendors, written from their clients and docs and not from our adapters."""

from tests.providers.vendors.anthropic import Anthropic
from tests.providers.vendors.compatible import DeepSeek, GitHub, Groq, KimiCode, Mistral
from tests.providers.vendors.gemini import Gemini
from tests.providers.vendors.ollama import Ollama
from tests.providers.vendors.openai import OpenAI
from tests.providers.vendors.openrouter import OpenRouter
from tests.providers.vendors.responses import Responses

VENDORS = {
    vendor.name: vendor
    for vendor in (OpenAI, Anthropic, Gemini, DeepSeek, Groq, Mistral, Ollama, GitHub, KimiCode, OpenRouter)
} | {"responses": Responses}
