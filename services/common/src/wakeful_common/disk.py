"""Making files last through a power cut."""

from pathlib import Path

from wakeful_sdk import sync_folder


def sync(*paths: Path) -> None:
    """Files, and folders' lists of names. The system takes one call for both."""
    for path in paths:
        sync_folder(path)


def sync_tree(folder: Path) -> None:
    sync(*folder.rglob("*"), folder)
