"""Property tests, and the generators and references that other suites may import.

model       definitions, rows, versions and runs as plain values
buckets     calendar arithmetic
reference   what a target must hold; shares nothing with the engine
generators  Hypothesis strategies for the model
history     a definition's tables on a server
promises    plays a scenario on a history and checks every run
seeded      turns a check into a short test and a long one
"""
