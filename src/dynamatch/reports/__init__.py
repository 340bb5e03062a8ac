"""Figures and self-contained HTML pages, made from plain result records."""
