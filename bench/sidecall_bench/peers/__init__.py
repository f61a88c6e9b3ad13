"""The same job done with other tools, to compare with. Each takes its port and the endpoint's URL."""
