"""Singing quality without a reference melody: Awesome, Mediocre or Inferior, and a score from 0 to 1."""

from typing import TYPE_CHECKING, Any

from tgcritic.assessment import Assessment, TooLittleSinging
from tgcritic.reasons import Reasons

if TYPE_CHECKING:
    from tgcritic.critic import Critic

__all__ = ["Assessment", "Critic", "Reasons", "TooLittleSinging"]


def __getattr__(name: str) -> Any:
    if name == "Critic":  # on first use, since it imports torch
        from tgcritic.critic import Critic

        return Critic
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
