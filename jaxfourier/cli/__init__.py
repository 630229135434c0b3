"""The `jaxfourier` command."""
