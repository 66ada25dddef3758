from pathlib import Path

from portal.cli import main
from portal.core.settings import Settings

MANUAL = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
FIRST_CELLS = [line.split("|")[1] for line in MANUAL.splitlines() if line.startswith("|")]


def test_every_setting_has_one_row():
    for name, field in Settings.model_fields.items():
        assert sum(f"`{field.alias or name.upper()}`" in cell for cell in FIRST_CELLS) == 1, name


def test_every_command_has_a_row():
    for name, command in main.commands.items():
        for full_name in [f"{name} {each}" for each in getattr(command, "commands", ())] or [name]:
            assert any(cell.startswith((f" `{full_name} ", f" `{full_name}`")) for cell in FIRST_CELLS), full_name
