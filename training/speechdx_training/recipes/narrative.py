"""The narrative task reuses the Cookie Theft recipe, which is not specific to the picture."""

from speechdx_training.recipes.cookie_theft import RECIPE

__all__ = ["RECIPE"]
