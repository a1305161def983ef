"""Running a prepared model with ONNX Runtime."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from ecpe.encoders.tokens import DocumentTokenizer, Tokens, TokenWindow
from ecpe.encoders.weights import Floats
from ecpe.loading.downloads import CONFIG, TOKENIZER
from ecpe.loading.manifest import Manifest

# ONNX Runtime reports its use to Microsoft, unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

WORDS = "words.npy"
ENCODER, EMOTIONS, CAUSES, SPANS = "encoder.onnx", "emotions.onnx", "causes.onnx", "spans.onnx"
CONTEXT = "context.onnx"

_FATAL_ONLY = 4  # a log level; errors need no logging, as they are raised
_SLOWER_FUSIONS = ["SkipLayerNormFusion"]  # its CPU kernel is slower than the two that it replaces


class OnnxSession:
    """An ONNX graph with one output, called with its inputs as keywords."""

    def __init__(self, path: Path, threaded: bool = False) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = _threads() if threaded else 1
        options.log_severity_level = _FATAL_ONLY
        options.enable_mem_pattern = False  # it would keep a plan for every length of input
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(
            path, options, ["CPUExecutionProvider"], disabled_optimizers=_SLOWER_FUSIONS
        )

    def __call__(self, **inputs: Any) -> Floats:
        output: Floats = self._session.run(None, inputs)[0]
        return output


class Network:
    """A prepared model's tokenizer, encoder and heads, loaded from its cache folder."""

    def __init__(self, prepared: Path, manifest: Manifest) -> None:
        positions = json.loads((prepared / CONFIG).read_bytes())["max_position_embeddings"]
        with ThreadPoolExecutor(1) as pool:  # the two slow parts of a start
            encoder = pool.submit(OnnxSession, prepared / ENCODER, threaded=True)
            tokenizer = Tokenizer.from_file(str(prepared / TOKENIZER))
        self.tokenize = DocumentTokenizer(
            tokenizer, positions, manifest.window, manifest.by_sentence
        )
        self._encoder = encoder.result()
        self._words = np.load(prepared / WORDS, mmap_mode="r")
        self.emotions, self.causes = (
            OnnxSession(prepared / EMOTIONS),
            OnnxSession(prepared / CAUSES),
        )
        self.spans = OnnxSession(prepared / SPANS) if (prepared / SPANS).exists() else None
        self.context = OnnxSession(prepared / CONTEXT) if manifest.by_sentence else None

    def states(self, tokens: Tokens) -> list[Floats]:
        """Return each turn's token states."""
        token_states = np.concatenate(
            [self._encode(window)[window.keep] for window in tokens.windows]
        )
        return np.split(token_states, np.cumsum(tokens.lengths)[:-1])

    def _encode(self, window: TokenWindow) -> Floats:
        """Encode one window. In a batch, other documents would change its int8 scales."""
        words = self._words[window.ids].astype(np.float32)
        states: Floats = self._encoder(words=words[None], positions=np.arange(len(words))[None])[0]
        return states


def _threads() -> int:
    """Return OMP_NUM_THREADS, which PyTorch and NumPy also obey, or 0 for a thread per core."""
    given = os.environ.get("OMP_NUM_THREADS", "")
    return int(given) if given.isdecimal() else 0
