"""A critic from about a hundred ratings."""

from tgcritic.fewshot.recipe import FewShotRecipe

__all__ = ["FewShotRecipe"]
