"""Things that a model does which a replay must not lose. Most show only from epoch 7, after the first replay."""

import functools
import itertools
import os
import random
from types import SimpleNamespace

import numpy as np
import torch
from torch import nn

LATE = 13  # calls; an epoch makes two
CALLS = [0]
SHARED = SimpleNamespace(calls=0)


def late(calls):
    return 0.5 if calls >= LATE else 1.0


class Habit(nn.Module):
    """It multiplies by what `factor` gives. `replays` says whether a replay can do the same."""

    replays = False

    def __init__(self):
        super().__init__()
        CALLS[0] = SHARED.calls = type(self).of_class = self.calls = 0
        self.weight = nn.Parameter(torch.ones(()))
        self.register_buffer("count", torch.zeros(()))
        self.plain, self.array, self.notes = torch.zeros(1), np.zeros(1), {"calls": []}
        self.prepare()

    def prepare(self):
        pass

    def forward(self, h, epoch):
        return h * self.weight * self.factor(h, epoch)


def habit(prepare=None, replays=False):
    def make(factor):
        members = {"factor": factor, "replays": replays, "__module__": __name__}
        HABITS[factor.__name__] = type(
            factor.__name__, (Habit,), members | ({"prepare": prepare} if prepare else {})
        )

    return make


HABITS = {}


@habit()
def asks_for_the_epoch(self, h, epoch):
    return late(2 * epoch)


@habit()
def counts_in_an_attribute(self, h, epoch):
    self.calls += 1
    return late(self.calls)


@habit()
def counts_in_a_global(self, h, epoch):
    CALLS[0] += 1
    return late(CALLS[0])


@habit()
def counts_in_a_shared_object(self, h, epoch):
    SHARED.calls += 1
    return late(SHARED.calls)


@habit()
def counts_in_its_class(self, h, epoch):
    type(self).of_class += 1
    return late(self.of_class)


@habit()
def counts_in_a_list(self, h, epoch):
    self.notes["calls"].append(None)
    return late(len(self.notes["calls"]))


@habit()
def counts_in_an_array(self, h, epoch):
    self.array += 1
    return late(self.array[0])


def with_closure(self):
    calls = 0

    def count():
        nonlocal calls
        calls += 1
        return calls

    self.next = count


@habit(with_closure)
def counts_in_a_closure(self, h, epoch):
    return late(self.next())


@habit(lambda self: setattr(self, "numbers", itertools.count()))
def counts_in_an_iterator(self, h, epoch):
    return late(next(self.numbers))


@habit(lambda self: setattr(self, "numbers", (number for number in range(1000))))
def counts_in_a_generator(self, h, epoch):
    return late(next(self.numbers))


@habit()
def counts_in_a_tensor_by_numpy(self, h, epoch):
    self.plain.numpy()[0] += 1
    return late(self.plain.numpy()[0])


@habit()
def counts_in_new_tensors(self, h, epoch):
    self.plain = self.plain + 1
    return torch.where(self.plain >= LATE, 0.5, 1.0)


@habit()
def counts_in_new_data(self, h, epoch):
    self.count.data = self.count.data + 1
    return torch.where(self.count >= LATE, 0.5, 1.0)


@habit()
def reads_a_counting_buffer(self, h, epoch):
    self.count += 1
    return late(self.count.item())


@habit()
def sets_a_flag_while_it_is_recorded(self, h, epoch):
    self.count += 1
    if self.count == 5:
        self.calls += LATE
    return late(self.calls) ** (self.calls / LATE)


@habit(replays=True)
def counts_in_a_buffer(self, h, epoch):
    self.count += 1
    return torch.where(self.count >= LATE, 0.5, 1.0)


@habit(replays=True)
def keeps_a_running_mean(self, h, epoch):
    factor = 1 + self.plain.tanh()
    self.plain.lerp_(h.detach().mean(), 0.3)
    return factor


@habit(replays=True)
def draws_from_torch(self, h, epoch):
    return 1 + 0.1 * torch.randn_like(h)


@habit(replays=True)
def draws_the_same_each_time(self, h, epoch):
    return torch.rand(h.shape, generator=torch.Generator().manual_seed(0))


@habit()
def seeds_torch(self, h, epoch):
    torch.manual_seed(0)
    return torch.rand(h.shape)


@habit(lambda self: setattr(self, "generator", torch.Generator().manual_seed(0)))
def draws_from_its_own_generator(self, h, epoch):
    return torch.rand(h.shape, generator=self.generator)


@habit(lambda self: setattr(self, "generator", np.random.default_rng(0)))
def draws_from_its_own_numpy(self, h, epoch):
    return 0.5 if self.generator.random() < 0.2 else 1.0


@habit()
def draws_from_numpy(self, h, epoch):
    return 0.5 if np.random.rand() < 0.2 else 1.0


@habit()
def draws_from_python(self, h, epoch):
    return 0.5 if random.random() < 0.2 else 1.0


@habit()
def tosses_a_coin(self, h, epoch):
    return 0.5 if torch.rand(()) < 0.2 else 1.0


@habit()
def reads_a_weight(self, h, epoch):
    return 0.5 if abs(self.weight.tolist() - 1) > 0.05 else 1.0


@habit()
def reads_a_weight_by_dlpack(self, h, epoch):
    return 0.5 if abs(np.from_dlpack(self.weight.detach()) - 1) > 0.05 else 1.0


@habit()
def compares_tensors(self, h, epoch):
    return 1.0 if torch.allclose(self.weight, torch.ones(()), atol=0.05) else 0.5


@habit()
def reads_the_last_gradient(self, h, epoch):
    return 0.5 if self.training and self.weight.grad is not None and self.weight.grad > 0 else 1.0


@habit()
def selects_by_value(self, h, epoch):
    return 1 + 0.01 * len(h[h > 0])


@habit(lambda self: setattr(self, "current_epoch", 0))
def counts_its_own_epochs(self, h, epoch):
    self.current_epoch += 1
    return late(self.current_epoch)


@habit(lambda self: os.environ.update(HABIT_CALLS="0"))
def counts_in_the_environment(self, h, epoch):
    os.environ["HABIT_CALLS"] = str(calls := int(os.environ["HABIT_CALLS"]) + 1)
    return late(calls)


@functools.cache
def remembered():
    return []


@habit(lambda self: remembered.cache_clear())
def counts_in_a_cache(self, h, epoch):
    remembered().append(None)
    return late(len(remembered()))


@habit()
def counts_in_a_module_that_it_imports(self, h, epoch):
    import habits

    habits.SHARED.calls += 1
    return late(habits.SHARED.calls)


@habit()
def reads_inside_a_new_tensor(self, h, epoch):
    self.count += 1
    return 1 - 0.5 * torch.tensor([self.count >= LATE], dtype=torch.float32)


@habit()
def catches_an_error(self, h, epoch):
    self.count += 1
    try:
        return torch.linalg.cholesky((self.count - LATE + 0.5).view(1, 1)).sign() / 2
    except RuntimeError:
        return 1.0


@habit()
def uses_the_last_gradient_later(self, h, epoch):
    self.count += 1
    gradient = torch.zeros(()) if self.weight.grad is None else self.weight.grad
    return torch.where(self.count >= LATE, 1 + gradient.tanh(), 1.0)
