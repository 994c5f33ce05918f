"""A stand-in for a GPU, for any build of torch: the CPU's arithmetic, under CUDA's rules on devices and captures.

`install` changes the process for good, so only tests/gpu/on_stand_in.py calls it. From then on torch finds one GPU,
and "cuda" names the stand-in, whose own type is "gpu".
"""

from contextlib import contextmanager
from functools import partial
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

aten = torch.ops.aten
GPU = "gpu:0"
CAPTURING, STREAMS = [], []
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class Dense(torch.Tensor):
    """A tensor on the stand-in. `host` holds its values."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        memory = {"strides": host.stride(), "storage_offset": host.storage_offset()}
        self = cls._make_wrapper_subclass(cls, host.shape, dtype=host.dtype, device=GPU, **memory)
        self.host = host
        return self

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return dispatch(operator, args, kwargs or {})

    def __tensor_flatten__(self):
        """With this, `Module.to` keeps each parameter's identity, as it does for CUDA."""
        return ["host"], None

    @staticmethod
    def __tensor_unflatten__(parts, *_):
        return Dense(parts["host"])

    def __deepcopy__(self, memo):
        copy = Dense(self.host.clone()).requires_grad_(self.requires_grad)
        return torch.nn.Parameter(copy, self.requires_grad) if isinstance(self, torch.nn.Parameter) else copy

    def __repr__(self):
        return f"{self.host!r} on the stand-in"

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, force=False):
        if not force:
            raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")
        return self.host.numpy().copy()


class Sparse(torch.Tensor):
    """A sparse tensor on the stand-in. torch cannot wrap one below autograd, so each function goes by way of the CPU."""

    device = property(lambda self: torch.device(GPU))
    is_cpu = False

    def __new__(cls, host):
        self = cls._make_wrapper_subclass(cls, host.shape, dtype=host.dtype, device=GPU)
        self.host = host
        return self

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        if function is torch.Tensor.cpu:
            return args[0].host
        return by_way_of_cpu(function, *args, **(kwargs or {}))

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        raise NotImplementedError(f"the stand-in has no sparse {operator}")


def tensors_in(*nested):
    return [leaf for leaf in tree_leaves(nested) if isinstance(leaf, torch.Tensor)]


def on_gpu(tensor):
    return isinstance(tensor, Dense | Sparse)


def refuse_mixing(name, tensors):
    """As on CUDA, only a CPU tensor of no dimensions may meet one on the GPU."""
    if any(map(on_gpu, tensors)) and any(not on_gpu(tensor) and tensor.dim() for tensor in tensors):
        raise RuntimeError(
            f"Expected all tensors to be on the same device, but found cuda:0 and cpu, in {name}"
        )


def refuse_what_cuda_does(operator, args, kwargs):
    if operator.overloadpacket in INDEXING:  # a GPU's tensor takes the CPU's indices, but not the reverse
        if not on_gpu(args[0]) and any(map(on_gpu, args[1])):
            raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor")
        refuse_mixing(operator, tensors_in(args[0], args[2:]))
    elif operator is not aten.copy_.default:
        refuse_mixing(operator, tensors_in(args, kwargs))
    if kwargs.get("generator") is not None:
        raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
    if operator.overloadpacket in (aten._fused_adam_, aten._fused_adamw_):
        for together in zip(*args[:4], strict=True):
            if len({torch.empty_like(tensor.host).squeeze().stride() for tensor in together}) > 1:
                raise RuntimeError("params, grads, exp_avgs, and exp_avg_sqs must have the same layout")


def refuse_in_a_capture(operator, args, leaves_the_gpu):
    """A capture may not wait for the GPU, nor copy between it and the CPU."""
    if operator.overloadpacket in INDEXING:
        waits = any(index.dtype == torch.bool or not on_gpu(index) for index in tensors_in(args[1]))
    else:
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operator.tags)
    copies = operator.overloadpacket in (aten.copy_, aten._to_copy) and not all(map(on_gpu, tensors_in(args)))
    if waits or copies or leaves_the_gpu:
        raise RuntimeError(f"CUDA error: operation not permitted when stream is capturing, in {operator}")


class CUDAGraph:
    """Repeats the captured kernels on the same memory, without any of the Python around them."""

    def __init__(self):
        self.kernels = []

    def capture_begin(self):
        if not STREAMS:
            raise RuntimeError("CUDA graphs must be captured on a non-default stream")
        CAPTURING.append(self)

    def capture_end(self):
        CAPTURING.pop()

    def replay(self):
        with torch._C._DisableTorchDispatch(), torch._C._AutoDispatchBelowADInplaceOrView():
            for operator, args, kwargs, result in self.kernels:
                for old, new in zip(tensors_in(result), tensors_in(operator(*args, **kwargs)), strict=True):
                    if old.data_ptr() != new.data_ptr():
                        old.copy_(new)


@contextmanager
def on_stream(stream):
    STREAMS.append(stream)
    try:
        yield
    finally:
        STREAMS.pop()


def synchronize():
    if CAPTURING:
        raise RuntimeError("CUDA error: operation not permitted when stream is capturing, in synchronize")


def dispatch(operator, args, kwargs):
    """Do one of torch's operators, below autograd."""
    from_gpu = any(map(on_gpu, tensors_in(args, kwargs)))
    device = kwargs.get("device")
    to_gpu = device.type == "gpu" if device else from_gpu
    if not from_gpu and not to_gpu:
        return operator(*args, **kwargs)
    refuse_what_cuda_does(operator, args, kwargs)
    if CAPTURING:
        refuse_in_a_capture(operator, args, from_gpu and not to_gpu)
    host_args, host_kwargs = tree_map_only(Dense, lambda tensor: tensor.host, (args, kwargs))
    if device:
        host_kwargs["device"] = torch.device("cpu")
    result = operator(*host_args, **host_kwargs)
    for graph in CAPTURING:
        graph.kernels.append((operator, host_args, host_kwargs, result))
    if operator is aten.copy_.default:
        return args[0]
    if not to_gpu:
        return result
    result = tree_map_only(torch.Tensor, Dense, result)
    if from_gpu and operator._schema.returns:
        return return_and_correct_aliasing(operator, args, kwargs, result)
    return result


def by_way_of_cpu(function, *args, **kwargs):
    """Do a function on copies on the CPU, above autograd, so that gradients flow back through the copies."""
    refuse_mixing(function.__name__, tensors_in(args, kwargs))
    args, kwargs = tree_map_only(torch.Tensor, to_cpu, (args, kwargs))
    if "device" in kwargs:
        kwargs["device"] = "cpu"
    return tree_map_only(torch.Tensor, to_gpu, function(*args, **kwargs))


def to_cpu(tensor):
    return tensor.host if isinstance(tensor, Sparse) else tensor.cpu()


def to_gpu(tensor):
    return tensor.to(GPU) if tensor.layout == torch.strided else Sparse(tensor)


def names_gpu(value):
    return isinstance(value, str | torch.device) and str(value).partition(":")[0] in ("cuda", "gpu")


def build_sparse(constructor, *args, **kwargs):
    if any(map(on_gpu, args)) or names_gpu(kwargs.get("device")):
        return by_way_of_cpu(constructor, *args, **kwargs)
    return constructor(*args, **kwargs)


class Operators(TorchDispatchMode):
    """Catches the operators that make a tensor on the stand-in from none that is there."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return dispatch(operator, args, kwargs or {})


class Functions(TorchFunctionMode):
    """Reads "cuda" as the stand-in, and does the functions that never reach `dispatch`."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.device and names_gpu(args[0]):
            return torch.device(GPU)
        if any(map(names_gpu, [*args, *(kwargs or {}).values()])):
            args, kwargs = tree_map(lambda value: GPU if names_gpu(value) else value, (args, kwargs))
        kwargs = kwargs or {}
        if function == torch.Tensor.data.__set__ and on_gpu(args[0]):
            args[0].host = args[1].host
        if function is torch.Tensor.cuda:
            return to_gpu(args[0])
        if function is torch.Tensor.to and GPU in args[1:2] and args[0].layout != torch.strided:
            return to_gpu(to_cpu(args[0]))
        if function in (torch.tensor, torch.as_tensor) and names_gpu(kwargs.get("device")):
            return function(*args, **kwargs | {"device": None}).to(GPU)
        if function in (torch.lstm, torch.gru, torch.Tensor.new_tensor) and on_gpu(args[0]):
            return by_way_of_cpu(function, *args, **kwargs)
        return function(*args, **kwargs)


def install():
    torch.utils.backend_registration._setup_privateuseone_for_python_backend("gpu")
    torch.autograd.set_multithreading_enabled(False)
    torch.cuda.is_available = lambda: True
    torch.cuda.device_count = lambda: 1
    torch.cuda.CUDAGraph, torch.cuda.Stream, torch.cuda.stream = CUDAGraph, object, on_stream
    torch.cuda.synchronize, torch.cuda.current_device = synchronize, lambda: 0
    # The stand-in draws from the CPU's generator, so this one only has to take the calls.
    torch.cuda.default_generators = [mock.create_autospec(torch.Generator, instance=True)]
    for name in ("sparse_coo_tensor", "sparse_csr_tensor"):  # not in `Functions`, which backward() turns off
        setattr(torch, name, partial(build_sparse, getattr(torch, name)))
    Functions().__enter__()
    Operators().__enter__()
