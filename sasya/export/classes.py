"""Assign a directory name and a class index to each species."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from sasya.core.names import derive_seed, make_directory_name


@dataclass(frozen=True)
class Class:
    index: int
    directory_name: str
    species: str

    def serialize_entry(self) -> dict[str, object]:
        """Return the class's entry in classes.json."""
        return {"index": self.index, "folder": self.directory_name, "species": self.species}


def assign_classes(species: Iterable[str]) -> dict[str, Class]:
    """Map each species to its class, with the index that torchvision's ImageFolder gives it.

    Directory names are valid and distinct on Windows, macOS and Linux.
    """
    directories = {name: make_directory_name(name) for name in species}
    use_counts = Counter(directory.casefold() for directory in directories.values())
    for name, directory in directories.items():
        if use_counts[directory.casefold()] > 1 and directory != name:
            directories[name] = f"{directory}-{derive_seed(name):08x}"
    sorted_names = sorted(directories, key=directories.__getitem__)
    return {name: Class(index, directories[name], name) for index, name in enumerate(sorted_names)}
