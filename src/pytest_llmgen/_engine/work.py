"""The units of work. Each can be pickled, and solving one depends on nothing else that the run has done."""

from dataclasses import dataclass

from pytest_llmgen._domain import Goal, Reply, Target
from pytest_llmgen._engine.language import Harvest, Language, Lead


@dataclass(frozen=True)
class FromDocs:
    target: Target

    def solve(self, language: Language) -> Harvest:
        return language.from_docs(self.target)


@dataclass(frozen=True)
class FromSignature:
    target: Target

    def solve(self, language: Language) -> Harvest:
        return language.from_signature(self.target)


@dataclass(frozen=True)
class FromReply:
    targets: tuple[Target, ...]
    reply: Reply

    def solve(self, language: Language) -> Harvest:
        return language.from_reply(self.targets, self.reply)


@dataclass(frozen=True)
class Exploration:
    target: Target
    leads: tuple[Lead, ...]
    wanted: frozenset[Goal]
    unreached: frozenset[Goal]

    def solve(self, language: Language) -> Harvest:
        return language.explore(self.target, self.leads, self.wanted, self.unreached)
