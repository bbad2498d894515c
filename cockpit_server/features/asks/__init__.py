"""Asks: questions for a person."""
