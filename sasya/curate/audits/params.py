from typing import Annotated

from pydantic import Field

from sasya.core.params import Fraction, Params


class OffTopicParams(Params):
    wanted: Annotated[list[str], Field(min_length=1)]
    unwanted: dict[str, Annotated[list[str], Field(min_length=1)]]

    @property
    def prompts(self) -> list[str]:
        """Every prompt, the wanted ones first."""
        return [*self.wanted, *(prompt for kind in self.unwanted.values() for prompt in kind)]


class AuditParams(Params):
    list_above: Fraction = 0.5
    exclude_above: Fraction = 0.95
    exclude_off_topic_above: Fraction = 0.85
    min_silhouette: Fraction = 0.15
    seed: int = 0
