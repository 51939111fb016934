"""Recipes, which multiply linear layers in FP8 or FP4. docs/guides/recipes.md is the manual."""
