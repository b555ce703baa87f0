"""The type of every result."""

from typing import Any


class Record(dict[str, Any]):
    """A dict whose keys are also attributes. A table is a list of records, which `pandas.DataFrame` takes."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"no field {name!r}; the fields are: {', '.join(map(str, self))}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *map(str, self)]
