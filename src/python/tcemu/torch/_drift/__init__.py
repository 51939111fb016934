"""Compares a network across GPUs. docs/guides/network-drift.md is the manual."""
