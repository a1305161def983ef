"""Training's own LoRA and attention give the gradients of PEFT's and transformers'."""

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

from ecpe.backends.hf.passes import last_logits
from ecpe.backends.hf.tree import ARCHITECTURES
from ecpe.training.kernels import PLAIN_ATTENTION, fuse_adapters
from tests.support import tiny

SEQUENCES = [np.array(ids, np.int32) for ids in ([0, 5, 6, 7], [0, 5, 8], [0, 9, 6, 7, 5])]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_logits_and_gradients_are_the_same(tmp_path, architecture):
    base = tiny.save_model(tmp_path, architecture, sliding_window=None)
    network = AutoModelForCausalLM.from_pretrained(base, attn_implementation="eager")
    adapter = LoraConfig(
        target_modules="all-linear", init_lora_weights=False, fan_in_fan_out=architecture == "gpt2"
    )
    adapter.lora_alpha = 2 * adapter.r
    get_peft_model(network, adapter)
    weights = [weight for weight in network.parameters() if weight.requires_grad]

    def logits_and_gradients():
        [(_, logits)] = last_logits(network, SEQUENCES, [2, 1, 3])
        return logits, *torch.autograd.grad(logits.logsumexp(1).sum(), weights)

    theirs = logits_and_gradients()
    fuse_adapters(network)
    network.set_attn_implementation(PLAIN_ATTENTION)
    assert network.config._attn_implementation == PLAIN_ATTENTION
    torch.testing.assert_close(logits_and_gradients(), theirs, atol=1e-4, rtol=1e-3)
