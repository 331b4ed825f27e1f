"""The administrator's groups of commands. Each is the module of its name, which is imported only when it is used."""

from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

GROUPS = {
    "profiles": "List, lock, export and erase enrolled people.",
    "keys": "Make and revoke the service's API keys.",
    "collections": "Collect a development set through the service's page.",
    "store": "Back up, restore, rotate the key and change the model.",
}


class LazyGroup(TyperGroup):
    @property
    def commands(self) -> Any:
        return typer.main.get_group(import_module(f"{__name__}.{self.name}").app).commands

    @commands.setter
    def commands(self, _: Any) -> None:
        pass
