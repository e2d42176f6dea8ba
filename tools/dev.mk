# Targets for working on scd2. CONTRIBUTING.md describes them and their variables.

DEV_TARGETS = psql test test-regress test-isolation test-python test-long test-citus test-all
.PHONY: $(DEV_TARGETS)

psql:
	@tools/with-server psql

test:
	@WERROR=1 tools/with-server tools/run-suites regress isolation python

test-regress test-isolation test-python test-long test-citus: test-%:
	@WERROR=1 tools/with-server tools/run-suites $*

test-all:
	@tools/test-all 15 16 17 18
