"""Adapting a phonation model to a singer whose labels it never sees: AP-Net, and what all such recipes share."""

from pmsing.adaptation.apnet import AdaptationRecipe

__all__ = ["AdaptationRecipe"]
