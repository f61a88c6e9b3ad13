"""Each suite is a function from a `Lab` to the tables that it measured."""
