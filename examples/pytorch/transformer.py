"""Ranks the operators of a small transformer by headroom. It needs PyTorch for ROCm.

Run it alone, or as `rooftrace run --counters -- python transformer.py`.
"""

import sys

import torch
from torch import Tensor, nn
from torch.nn import functional

import rooftrace
import rooftrace.torch


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.projection = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.qkv(self.attention_norm(x)).unflatten(-1, (3, self.heads, -1))
        query, key, value = qkv.permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.projection(attended.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class Transformer(nn.Sequential):
    def __init__(self, vocabulary: int, width: int, heads: int, layers: int) -> None:
        super().__init__(
            nn.Embedding(vocabulary, width),
            *(Block(width, heads) for _ in range(layers)),
            nn.Linear(width, vocabulary, bias=False),
        )


def profile(device: str, width: int = 1024, steps: int = 10) -> rooftrace.Report:
    with rooftrace.profile() as recording, torch.inference_mode():
        model = Transformer(32_000, width, heads=8, layers=4).to(device, torch.bfloat16)
        inputs = {"long": torch.randint(32_000, (1, 512)), "short": torch.randint(32_000, (1, 1))}
        inputs = {name: tokens.to(device) for name, tokens in inputs.items()}
        for tokens in inputs.values():
            model(tokens)
        rooftrace.reset()

        with rooftrace.torch.ops(skip_masked=True):
            for name, tokens in inputs.items():
                with rooftrace.phase(name):
                    for _ in range(steps):
                        model(tokens)
    return recording.report()


def main() -> None:
    # `torch.cuda.is_available()` would start the GPU runtime, and rooftrace must start first.
    if torch.version.hip is None:
        sys.exit("This PyTorch was not built for ROCm, so it launches nothing to record.")
    try:
        report = profile("cuda")
    except rooftrace.Error as error:
        sys.exit(str(error))
    show(report)


def show(report: rooftrace.Report) -> None:
    for row in report["ops"][:8]:
        headroom = "unknown" if row["headroom_ns"] is None else f"{row['headroom_ns'] / 1e6:.2f} ms"
        print(f"{row['name']:50} {row['duration_ns'] / 1e6:8.2f} ms, headroom {headroom}")
    print("For the roofline: rooftrace report rooftrace-out --split phase -o report.html")


if __name__ == "__main__":
    main()
