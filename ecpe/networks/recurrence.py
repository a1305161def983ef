"""Several BiLSTMs over the same packed sequences, as one batch.

`nn.LSTM` gives the same result, but on a CPU takes several times as long: at every step of packed
sequences, its backward pass fills a gradient as large as the whole input.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import linear
from torch.nn.utils.rnn import PackedSequence


def read_both_ways(lstms: Sequence[nn.LSTM], packed: PackedSequence) -> list[PackedSequence]:
    """Each LSTM has one layer. The input keeps its precision, and the recurrence is in float32."""
    ways = [(lstm, way) for lstm in lstms for way in ("l0", "l0_reverse")]
    weights, recurrent, bias, recurrent_bias = (
        torch.stack([lstm.get_parameter(f"{name}_{way}") for lstm, way in ways])
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    mirror, sizes = _mirrored_rows(packed.batch_sizes), packed.batch_sizes.tolist()
    words = [packed.data, packed.data[mirror]] * len(lstms)
    inputs = torch.stack(list(map(linear, words, weights.to(packed.data.dtype))))
    state = cell = bias.new_zeros(len(ways), sizes[0], recurrent.shape[2])
    bias, states = (bias + recurrent_bias)[:, None], []
    for step, size in zip(torch.split(inputs, sizes, 1), sizes, strict=True):
        gates = torch.baddbmm(step + bias, state[:, :size], recurrent.mT)
        input_gate, forget_gate, candidate, output_gate = gates.chunk(4, 2)
        cell = forget_gate.sigmoid() * cell[:, :size] + input_gate.sigmoid() * candidate.tanh()
        states.append(state := output_gate.sigmoid() * cell.tanh())
    return [
        packed._replace(data=torch.cat([onward, back.index_select(0, mirror)], 1))
        for onward, back in torch.unflatten(torch.cat(states, 1), 0, (-1, 2))
    ]


def _mirrored_rows(sizes: Tensor) -> Tensor:
    """For each row of packed sequences, the row that is as far from its sequence's other end."""
    running = torch.arange(int(sizes[0])) < sizes[:, None]
    step, sequence = running.nonzero().T
    rows: Tensor = (sizes.cumsum(0) - sizes)[running.sum(0)[sequence] - 1 - step] + sequence
    return rows
