"""Labelling a large corpus from its metadata and a few experts' labels."""

from tgcritic.annotation.recipe import AnnotationRecipe

__all__ = ["AnnotationRecipe"]
