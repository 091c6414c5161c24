"""Trains the network that tags information units in Cookie Theft descriptions."""
