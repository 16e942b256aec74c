"""Mapping what a model's answers depend on."""
