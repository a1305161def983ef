"""A run whose model is given the gold emotions, to show at which decision pairs are lost."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ecpe.errors import EcpeWarning, InputError
from ecpe.graphs.probe import Probe
from ecpe.graphs.registry import METHODS, Method
from ecpe.prompts.loader import inert
from ecpe.runs.job import Job
from ecpe.runs.session import Session
from ecpe.runs.settings import Settings
from ecpe.schema import NEUTRAL, Document, Example


class ProbeSession(Session):
    def __init__(
        self, settings: Settings, labels: Sequence[str] | None, kind: str, gold: Iterable[Example]
    ) -> None:
        if not settings.uses_language_model or settings.method == "self":
            raise InputError("A probe asks a language model. Add --model openai:NAME.")
        if settings.shots or settings.samples > 1 or settings.retriever:
            raise InputError("A probe takes no --shots, --samples or --retriever. Leave it out.")
        if settings.method:
            warnings.warn("A probe takes the place of --method.", EcpeWarning, 1)
        if settings.engine == "ray":
            warnings.warn("A probe runs in this process, and not on Ray.", EcpeWarning, 1)
        super().__init__(settings, labels)
        self._emotions = {example.document: example.emotions for example in gold}
        # The first probe, in which the model is given nothing, is gen itself.
        probe = Probe(f"probe-{kind}", "probe", "", "", kind=kind)
        self._probe = METHODS["gen"] if kind == "dialogue" else probe

    def job(self, document: Document) -> Job:
        if self._folders:
            problem = "This model was fine-tuned on other prompts than a probe's."
            warnings.warn(problem, EcpeWarning, 1)
        labelled = enumerate(self._emotions[document], 1)
        given = {n: label and inert(label) for n, label in labelled if label != NEUTRAL}
        job = super().job(document)
        return replace(job, context=replace(job.context, given=given))

    def _method_for(self, document: Document) -> Method:
        return self._probe
