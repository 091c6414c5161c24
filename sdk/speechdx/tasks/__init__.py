"""The screening tasks. `base.py` defines what each provides, and `registry.py` lists them."""
