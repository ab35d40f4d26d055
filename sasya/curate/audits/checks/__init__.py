"""One module for each kind of finding. `registry.CHECKS` lists them."""
