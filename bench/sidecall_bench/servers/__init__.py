"""Servers that play the world around the gateway. The first argument of each is its port."""
