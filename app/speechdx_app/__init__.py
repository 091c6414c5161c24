"""The server of `speechdx serve`: the API, the page and the visit store."""
