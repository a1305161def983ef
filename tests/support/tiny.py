"""Tiny language models with random weights, and a task that they can learn in seconds."""

import random

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<turn>{{ m.role }}\n{{ m.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
)
_WORDS = """system user assistant Back Ahead Ana: Ben: lost fine furious hello
yes no anger neutral contains emotion, corresponding to [1].
[{"utterance_id": 1, "emotion": "neutral", "cause_ids": []}, {"emotion": "anger"}]
Was the emotion caused at this offset? Name the last emotion, or say if it was caused.
List each emotion and its causes as JSON. Give the last line's emotion.
"""
_SIZES = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 2048,
}


def save_model(folder, architecture="llama", template=TEMPLATE, **config):
    """Like Llama's, its tokenizer and its chat template both add the start token."""
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    alphabet, special = pre_tokenizers.ByteLevel.alphabet(), ["<s>", "</s>", "<turn>"]
    trainer = trainers.BpeTrainer(special_tokens=special, initial_alphabet=alphabet)
    core.train_from_iterator([_WORDS, *_WORDS.split()], trainer)
    core.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<s>", eos_token="</s>")
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)

    torch.manual_seed(0)
    ids = {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    # Larger weights than usual, or a frozen output layer could never be sure of anything.
    fields = _SIZES | ids | {"initializer_range": 0.15} | config
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **fields))
    model.save_pretrained(folder)
    return folder


def records(count, seed):
    """The cause of a fury is the loss before it, or with no loss, the furious turn itself."""
    rng = random.Random(seed)
    # The numbers keep the documents from counting as copies of each other. Every seed draws them
    # alike, because a model this small leans on any digit or length that training never varies.
    for n, number in enumerate(rng.sample(range(100, 1000), count)):
        first, second = rng.choice(["lost", "fine"]), rng.choice(["furious", "furious", "hello"])
        units = [
            {"speaker": "Ben", "text": f"{number} {first}"},
            {"speaker": "Ana", "text": second},
        ]
        pair = {"emotion_unit": 2, "cause_unit": 1 if first == "lost" else 2, "emotion": "anger"}
        yield {"id": n, "units": units, "pairs": [pair] if second == "furious" else []}
