"""Loopback stand-ins for the vendors, written from their clients and docs and not from our adapters."""

from tests.gateway.adapters.vendors.anthropic import Anthropic
from tests.gateway.adapters.vendors.compatible import DeepSeek, GitHub, Groq, KimiCode, Mistral
from tests.gateway.adapters.vendors.gemini import Gemini
from tests.gateway.adapters.vendors.ollama import Ollama
from tests.gateway.adapters.vendors.openai import OpenAI
from tests.gateway.adapters.vendors.openrouter import OpenRouter
from tests.gateway.adapters.vendors.responses import Responses

VENDORS = {
    vendor.name: vendor
    for vendor in (OpenAI, Anthropic, Gemini, DeepSeek, Groq, Mistral, Ollama, GitHub, KimiCode, OpenRouter)
} | {"responses": Responses}
