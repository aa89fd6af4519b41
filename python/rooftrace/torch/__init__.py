"""Makes each PyTorch operator an op, with FLOPs and bytes from its shapes and types.

Call `rooftrace.torch.enable()` once, or put `with rooftrace.torch.ops():` around a part.
"""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    error.msg += "; install PyTorch for ROCm to use rooftrace.torch"
    raise

from rooftrace.torch._costs import Call
from rooftrace.torch._mode import enable, ops, register_cost

__all__ = ["Call", "enable", "ops", "register_cost"]
