"""A model folder's manifest (`ecpe.json`), and the names of the folder's other files."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from ecpe.errors import InputError, first_problem
from ecpe.schema import Document, Scope

# How an encoder is shown prose: as turns of one speaker, without punctuation, or as it was typed.
ProseStyle = Literal["lettered", "bare", "typed"]
Precision = Literal["int8", "float32"]

FORMAT_VERSION = 3
WINDOW = 512
FILE_NAME = "ecpe.json"
ADAPTER = "adapter_model.safetensors"
ADAPTER_CONFIG = "adapter_config.json"
HEADS = "heads.safetensors"
SPAN_HEAD = "spans.safetensors"
FUSION = "fusion.safetensors"
TOWERS = "slsn.safetensors"
CHECKPOINT = "checkpoint.safetensors"
PROMPTS = "prompts"
FIRST_STAGE = "jud"  # inside a retriever's folder, the folder that it was trained from
SHIPPED = {
    name: Path(__file__).parents[1] / "models" / name
    for name in ("everyday", "conversation", "large", "prose")
}

# A field that is not set is not written, so an older manifest keeps the fingerprint by which an
# unfinished training run knows it.
_IF_SET = Field(exclude_if=lambda value: not value)


class Manifest(BaseModel):
    """What a model folder holds, and how to run it."""

    format_version: int = FORMAT_VERSION
    method: Literal["cascade", "gen", "sel", "jud", "jud-retriever", "slsn"] = "cascade"
    scorer: Literal["encoder", "language_model"] = "encoder"
    base_model: str
    base_revision: str | None = None  # the commit of an encoder from the hub
    labels: list[str]
    scope: Scope = Scope.LOCAL
    prose_scope: Scope | None = None  # where it differs from that of conversations
    threshold: float | None
    # Added to an encoder's logits in conversations, by label.
    conversation_offsets: dict[str, float] = {}
    # Added to the logit of the neutral label while gen or sel generates.
    neutral_offset: float = Field(0, ge=-100, le=100)
    scripts: list[str]  # the writing systems of the training data
    # ISO 639 codes. If there are any, an encoder fails a document in another language.
    languages: Annotated[list[str], _IF_SET] = []
    reads_prose: bool = False
    reads_speakers: bool = True
    prose_style: ProseStyle = "lettered"
    window: int = Field(WINDOW, ge=16)  # the tokens of a conversation that are read at once
    # Each sentence of a conversation is read alone, and a small head adds the turn's context.
    by_sentence: Annotated[bool, _IF_SET] = False
    # A span is the one with the best expected overlap with the cause, not the likeliest one.
    spans_by_overlap: Annotated[bool, _IF_SET] = False
    precision: Precision = "float32"  # an encoder's default precision
    prompts_hash: str | None = None
    first_stage_hash: str | None = None
    table_hash: str | None = None  # of the word vectors that SLSN was trained over
    training: dict[str, Any] = {}
    span_training: dict[str, Any] | None = None  # where an encoder has a span head
    vectors: dict[str, int] | None = None  # the kinds that a language model takes, and their widths

    @property
    def weights(self) -> str:
        """The file that holds most of what was trained."""
        return TOWERS if self.method == "slsn" else ADAPTER

    def as_trained(self, document: Document) -> Document:
        """Return the document without speakers if the model was trained without them.

        Such a model finds nothing in turns that have a speaker.
        """
        if self.reads_speakers:
            return document
        return Document.of(document.id, ((None, unit.text) for unit in document.units))

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        """Read a folder's manifest, in this format version or an older one."""
        path = folder / FILE_NAME
        try:
            fields = json.loads(path.read_bytes())
            if fields["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {fields['format_version']}, and this ecpe reads "
                    f"up to {FORMAT_VERSION}. Upgrade ecpe."
                )
            if fields.get("bare_clauses"):  # version 1
                fields["prose_style"] = "bare"
            return cls.model_validate(fields)
        except OSError as error:
            raise InputError(
                f"{folder} is not a model folder: it has no readable {FILE_NAME}. "
                "Name a folder made by `ecpe train`."
            ) from error
        except (ValueError, LookupError, TypeError) as error:
            problem = first_problem(error) if isinstance(error, ValidationError) else repr(error)
            raise InputError(
                f"{path} is damaged ({problem}). Restore it or train again."
            ) from error

    def write(self, folder: Path) -> None:
        """Write the manifest into a model folder."""
        (folder / FILE_NAME).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")
