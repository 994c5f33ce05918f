import torch

from nodebench.models.process_state import own_randomness


def test_a_gpus_generator_is_left_as_it_was_too(monkeypatch):
    generator = torch.Generator().manual_seed(1)
    monkeypatch.setattr("torch.cuda.is_initialized", lambda: True)
    monkeypatch.setattr("torch.cuda.get_rng_state", generator.get_state)
    monkeypatch.setattr("torch.cuda.set_rng_state", generator.set_state)
    with own_randomness():
        inside = torch.rand(3, generator=generator)
    assert torch.equal(inside, torch.rand(3, generator=generator))
