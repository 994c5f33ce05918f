import pytest
import torch
from user_models import Net

from nodebench.models import create, register


class ResetOnly(Net):
    resets = 0

    def reset_parameters(self):
        self.resets += 1


class ResetByAHelper(ResetOnly):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)
        self.set_up()

    def set_up(self):
        self.reset_parameters()


@pytest.mark.parametrize("model", [ResetOnly, ResetByAHelper])
def test_reset_parameters_is_called_exactly_once(model):
    register("mine")(model)
    assert create("mine", 2, 2).resets == 1 and "reset_parameters" not in vars(ResetByAHelper)


def test_a_librarys_reset_parameters_is_left_to_its_constructor():
    from torch_geometric.nn.models import GCN

    torch.manual_seed(0)
    theirs = GCN(2, 64, 2, 2)
    torch.manual_seed(0)
    torch.testing.assert_close(
        create("torch_geometric.nn.models.GCN", 2, 2).state_dict(), theirs.state_dict()
    )
