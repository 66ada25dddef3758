import os
from pathlib import Path


def sync_folder(folder: Path) -> None:
    """Has a rename in it outlast a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
