"""Recipes, which multiply linear layers in FP8 or FP4. docs/recipes.md is the manual."""
