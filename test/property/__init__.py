"""Property tests, and the generators and references that other suites may import.

model       definitions, rows, versions and runs as plain values
buckets     calendar arithmetic
reference   what a target must hold; shares nothing with the engine
periods     the same for the strategy "periods"
retraction  the same for scd2.retract
backlog     what a changing source leaves to be merged
generators  Hypothesis strategies for the model
tables      the sources, and the targets that are adopted
history     a definition's tables on a server
writes      what holds for the rows that any run writes
promises    plays a scenario on a history and checks every run
seeded      turns a check into a short test and a long one
shrink      makes a failing scenario small
"""
