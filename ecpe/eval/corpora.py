"""The benchmark corpora and the user's labelled files, by split."""

import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from ecpe.errors import InputError
from ecpe.eval import formats
from ecpe.readers.files import read_labelled
from ecpe.schema import Example


class Split(StrEnum):
    TRAIN = "train"
    DEV = "dev"
    TEST = "test"


@dataclass(frozen=True)
class Corpus:
    parse: Callable[[str], Iterator[Example]]
    files: Mapping[Split, str]
    source: str
    labels: tuple[str, ...]
    # A ten-fold corpus has one full file. A fold trains on what its other files leave of it.
    folded: bool = False


_EKMAN = ("anger", "disgust", "fear", "happiness", "sadness", "surprise")

CORPORA = {
    "ecf": Corpus(
        formats.parse_ecf,
        {Split.TRAIN: "train.txt", Split.DEV: "dev.txt", Split.TEST: "test.txt"},
        "https://github.com/NUSTM/MECPE/tree/359c97c74416aecd6b9e62738db10a37b4aa0104/data",
        ("anger", "disgust", "fear", "joy", "sadness", "surprise"),
    ),
    "reccon": Corpus(
        formats.parse_reccon,
        {
            Split.TRAIN: "dailydialog_train.json",
            Split.DEV: "dailydialog_valid.json",
            Split.TEST: "dailydialog_test.json",
        },
        "https://github.com/declare-lab/RECCON/tree/579ea8a726f6705f7a3a02f7535b8f5595ec35aa"
        "/data/original_annotation",
        _EKMAN,
    ),
    "ecpe_en": Corpus(
        formats.parse_english_clauses,
        {
            Split.TRAIN: "all_data_pair.txt",
            Split.DEV: "fold{fold}_val.txt",
            Split.TEST: "fold{fold}_test.txt",
        },
        "https://github.com/Aaditya-Singh/E2E-ECPE/tree/b85d8dce70d90243fc7081fe878c60e785e713e8"
        "/data_combine_eng",
        _EKMAN,
        folded=True,
    ),
    "ecpe_zh": Corpus(
        formats.parse_chinese_clauses,
        {Split.TRAIN: "all_data_pair.txt", Split.TEST: "fold{fold}_test.txt"},
        "https://github.com/NUSTM/ECPE/tree/c4cf99359c5b5f0726d712e5843f47c96683c020/data_combine",
        _EKMAN,
        folded=True,
    ),
}


def load(name: str, split: Split, data_dir: Path | None, fold: int = 1) -> list[Example]:
    """One split of a corpus, or all of a labelled JSONL file."""
    if name not in CORPORA:
        if not Path(name).suffix and not Path(name).exists():
            raise InputError(
                f"Unknown corpus {name!r}. Name one of {', '.join(CORPORA)}, "
                "or a labelled JSONL file."
            )
        return list(read_labelled(Path(name)))
    corpus = CORPORA[name]
    if split not in corpus.files:
        raise InputError(f"{name} has no {split} split. Use --split {' or '.join(corpus.files)}.")
    file_name = corpus.files[split].format(fold=fold)
    remedy = f"Download {file_name} from {corpus.source} into DIR/{name}/ and pass --data-dir DIR."
    if data_dir is None:
        raise InputError(f"The corpus {name} does not come with ecpe. {remedy}")
    path = data_dir / name / file_name
    try:
        examples = list(corpus.parse(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {remedy}") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not in the format of {name} ({error}). {remedy}") from error
    if corpus.folded and split is Split.TRAIN:
        ids = {example.document.id for example in held_out(name, data_dir, fold)}
        return [example for example in examples if example.document.id not in ids]
    return examples


def held_out(name: str, data_dir: Path | None, fold: int = 1) -> list[Example]:
    """A corpus's dev and test documents. The user's own file has none."""
    splits = CORPORA[name].files if name in CORPORA else ()
    return [e for s in splits if s is not Split.TRAIN for e in load(name, s, data_dir, fold)]


def sample(examples: list[Example], limit: int | None) -> list[Example]:
    """A larger sample holds every smaller one, so raising --limit reuses the cache."""
    shuffled = random.Random(0).sample(range(len(examples)), len(examples))
    return [examples[k] for k in sorted(shuffled[:limit])]
