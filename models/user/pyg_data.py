"""A graph as the `Data` and the dataset that a PyG model expects."""

from typing import Any

from torch_geometric.data import Data, InMemoryDataset


class GraphData(Data):
    """A `Data` that notes what is read, makes `adj_t` only if it is asked for, and says what there is otherwise."""

    def __getitem__(self, key: str) -> Any:
        self._note(key)
        return super().__getitem__(key)

    def _note(self, key: str) -> None:
        if on_read := self.__dict__.get("_on_read"):
            on_read(key)

    def __getattr__(self, key: str) -> Any:
        self._note(key)
        try:
            return super().__getattr__(key)
        except AttributeError:
            on_demand = self.__dict__.get("_on_demand", {})
            if key in on_demand:
                return on_demand[key]()
            if key.startswith("_") or not on_demand:
                raise
            names = ", ".join([*sorted(self.keys()), *on_demand])
            raise AttributeError(f'data has no "{key}". It has {names}') from None


class OneGraphDataset(InMemoryDataset):
    def __init__(self, data: Data, num_classes: int) -> None:
        super().__init__()
        self.data, self._classes = data, num_classes

    @property
    def num_classes(self) -> int:
        """The number of classes. It is not counted from `y`, which lacks a class that has no training node."""
        return self._classes
