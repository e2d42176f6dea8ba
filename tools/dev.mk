# Targets for working on scd2. CONTRIBUTING.md describes them and their variables.

SUITES = test-regress test-isolation test-portable test-python test-long test-citus
DEV_TARGETS = demo psql test $(SUITES) test-all test-sanitize lint format bench bench-growth \
	bench-peers dist deb freeze tle
.PHONY: $(DEV_TARGETS)

demo:
	@tools/with-server sh -c 'psql -Xq <tools/demo.sql'

psql:
	@tools/with-server psql

test:
	@WERROR=1 tools/with-server tools/run-suites regress isolation python portable

$(SUITES): test-%:
	@WERROR=1 tools/with-server tools/run-suites $*

test-all:
	@tools/make-each $(foreach version,15 16 17 18,'test PG=$(version)')

test-sanitize:
	@tools/test-sanitize $(or $(SANITIZE),regress property)

lint:
	@tools/lint $(CHECKS)

format:
	@tools/lint reformat

bench:
	@tools/bench compare

bench-growth:
	@tools/bench growth

bench-peers:
	@tools/bench peers

dist:
	@tools/packaging/dist $(DIST)

deb freeze:
	@tools/packaging/$@

tle: src/portable/tle/tle.list
	@mkdir -p build
	@$(subst >$@,>build/scd2-tle.sql,$(JOIN))
