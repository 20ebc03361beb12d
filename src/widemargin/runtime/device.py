"""The PyTorch device that a `device` parameter names. PyTorch is imported only when one is."""

from functools import cache
from typing import Any

CPU = "cpu"  # our own compiled loops. "torch:cpu" is the GPU's code on the processor


def torch_device(name: str) -> Any:
    try:
        import torch
    except ImportError:
        raise ValueError(
            f"device={name!r} needs PyTorch: pip install torch, or use device='cpu'."
        ) from None
    try:
        device = torch.device(name.removeprefix("torch:"))
    except RuntimeError:
        raise ValueError(f"PyTorch knows no device {name!r}. Try 'cuda' or 'cpu'.") from None
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        raise ValueError(
            f"device={name!r}, but PyTorch {torch.__version__} finds {count or 'no'} GPU(s). Check "
            "the driver, or use device='cpu'."
        )
    return device


@cache
def usable_or_cpu(name: str) -> str:
    """For prediction, whose results are the same anywhere."""
    try:
        return name if name == CPU or torch_device(name) else CPU
    except ValueError:
        return CPU
