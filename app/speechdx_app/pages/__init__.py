"""The web UI: server-rendered screens and their JavaScript modules."""
