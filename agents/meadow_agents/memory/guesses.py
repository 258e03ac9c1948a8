"""Store the user's decisions on how to read data files, such as the order of a date's parts.

They are kept apart from any one source's memory, so that they apply to later files too.
"""

from dataclasses import replace

from meadow_agents.memory.file import Contents
from meadow_agents.memory.store import Memory
from meadow_data import MeadowError
from meadow_data.common import data_folder
from meadow_data.files import Settled


class Guesses:
    """The stored decisions that confirm or correct Meadow's guesses about files.

    `choice` is True for the default file, a memory file to use as well, or False to keep nothing.
    """

    def __init__(self, choice: bool | str) -> None:
        default = Memory(data_folder() / "memory" / "files.toml")
        self._files: list[Memory] = []
        if choice is True:
            self._files = [default]
        elif choice:
            self._files = [default, Memory(choice)]

    def read(self) -> tuple[Settled, ...]:
        """Return every stored decision."""
        try:
            return tuple(settled for memory in self._files for settled in memory.contents.files)
        except MeadowError as error:
            raise MeadowError(f"{error} Correct the file, or pass --no-memory.") from None

    def change(self, before: tuple[Settled, ...], after: tuple[Settled, ...]) -> None:
        """Store the difference between two sets of decisions.

        Dropped ones are removed from every file, and new ones are added to the last file.
        """
        for memory in self._files if before != after else ():
            new = [
                settled for settled in after if settled not in before and memory is self._files[-1]
            ]

            def changed(current: Contents, new: list[Settled] = new) -> Contents:
                kept = (
                    settled
                    for settled in current.files
                    if settled in after or settled not in before
                )
                return replace(current, files=tuple(dict.fromkeys([*kept, *new])))

            if changed(memory.contents) != memory.contents:
                memory.change(changed)
