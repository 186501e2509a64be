"""Checks the embedders: by memory's word while it runs, and otherwise by their files. Nothing is downloaded."""

from pathlib import Path

from wakeful_cli.doctor.checks.services import Service
from wakeful_cli.doctor.findings import Finding, fault, ok, warning
from wakeful_common.settings import Settings

_TOKENIZER = "tokenizer.json"
_CHOICES = "a Hugging Face name, a folder with a model, or none"


def embedder_finding(memory: Service) -> Finding:
    if "because the embedder" in (problem := memory.problem or ""):
        fix = f"Let memory reach Hugging Face, or the mirror in HF_ENDPOINT. Or set that variable to {_CHOICES}."
        return fault("embedder", problem, fix)
    return ok("embedder", memory.detail or "up")


def examine_embedder_files(settings: Settings) -> list[Finding]:
    text = _examine("embedder", "WAKEFUL_EMBEDDING_MODEL", settings.embedding_model)
    image = _examine("image embedder", "WAKEFUL_IMAGE_EMBEDDING_MODEL", settings.image_embedding_model)
    # That one is fetched only when a picture comes, so its absence is no news.
    return [text, ok(image.subject, "downloaded on first use") if image.state == "warning" else image]


def _examine(subject: str, variable: str, name: str) -> Finding:
    if name.lower() == "none":
        return ok(subject, "turned off")
    fix, folder = f"Set {variable} to {_CHOICES}.", Path(name).expanduser()
    if folder.is_dir() or name.startswith(("/", ".", "~")):
        if _holds_model(folder):
            return ok(subject, name)
        return fault(subject, f"{name} does not hold {_TOKENIZER} and a model's weights.", fix)

    from huggingface_hub import try_to_load_from_cache

    try:
        tokenizer = try_to_load_from_cache(name, _TOKENIZER)
    except ValueError:
        return fault(subject, f"{name} is neither a folder nor a Hugging Face name.", fix)
    if isinstance(tokenizer, str) and _holds_model(Path(tokenizer).parent):
        return ok(subject, f"{name}, downloaded")
    cause = f"{name} is not downloaded yet, and until then recall is by words alone."
    return warning(subject, cause, "Start Wakeful where it can reach Hugging Face.")


def _holds_model(folder: Path) -> bool:
    has_weights = any(any(folder.glob(pattern)) for pattern in ("*.onnx", "onnx/*.onnx", "*.safetensors"))
    return has_weights and (folder / _TOKENIZER).is_file()
