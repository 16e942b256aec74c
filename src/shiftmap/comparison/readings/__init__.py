"""The strict and the lenient reading of unsure outputs and near misses."""
