"""Training a timbre encoder, and finding one for a critic."""

from tgcritic.timbre.recipe import TimbreRecipe

__all__ = ["TimbreRecipe"]
