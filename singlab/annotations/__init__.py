"""Annotation files in and out. One reader serves training and evaluation alike."""

from singlab.annotations.checks import Entry, Vocabulary, check
from singlab.annotations.readers import ANNOTATION_SUFFIXES, is_annotation, read_annotation
from singlab.annotations.writers import FORMATS, format_annotation

__all__ = [
    "ANNOTATION_SUFFIXES",
    "FORMATS",
    "Entry",
    "Vocabulary",
    "check",
    "format_annotation",
    "is_annotation",
    "read_annotation",
]
