EXTENSION = scd2
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" scd2.control)

MODULE_big = scd2
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*.c src/*/*.c src/*/*/*.c)))
PG_CPPFLAGS = -Isrc
PG_CFLAGS = $(if $(filter 1,$(WERROR)),-Werror)
# PostgreSQL 15 would export every name, and those of other modules could take their place.
EXPORTS = -Wl,--version-script=$(srcdir)/src/exports.map
SHLIB_LINK = $(if $(filter linux,$(PORTNAME)),$(EXPORTS))

# The install script is these directories' files, in this order.
SQL_DIRS = $(wildcard src/sql/schema src/sql/routines src/sql/final)
SQL_PARTS = $(foreach dir,$(SQL_DIRS),$(sort $(wildcard $(dir)/*.sql)))
SQL_SCRIPT = scd2--$(EXTVERSION).sql

# An update script is a directory of parts until "make freeze" pins it as one file.
UPDATE_DIRS = $(sort $(dir $(wildcard src/sql/updates/*--*/*.sql)))
UPDATE_SCRIPTS = $(UPDATE_DIRS:src/sql/updates/%/=scd2--%.sql)
DATA_built = $(SQL_SCRIPT) $(UPDATE_SCRIPTS)
DATA = $(wildcard src/sql/updates/scd2--*.sql)
EXTRA_CLEAN = scd2-portable.sql

names = $(sort $(basename $(notdir $(wildcard $(1)))))
NEEDS_ICU = $(if $(filter yes,$(with_icu)),,$(call names,sql/*collations.sql))
REGRESS = $(call names,sql/setup.sql) $(filter-out setup $(NEEDS_ICU),$(call names,sql/*.sql))
REGRESS_OPTS = --encoding=UTF8
ISOLATION = $(call names,test/isolation/specs/*.spec)
ISOLATION_OPTS = --inputdir=test/isolation --load-extension=scd2

all:

include tools/dev.mk
include src/portable/portable.mk
.PHONY: portable
.DELETE_ON_ERROR:

# The targets of dev.mk install PostgreSQL when it is missing, and SQL files need no compiler.
WITHOUT_PGXS = $(DEV_TARGETS) portable scd2-portable.sql $(DATA_built)
ifneq ($(filter-out $(WITHOUT_PGXS),$(or $(MAKECMDGOALS),all)),)
PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PGXS not found: install PostgreSQL's server development files, or set PG_CONFIG)
endif
include $(PGXS)
endif

$(OBJS) $(OBJS:.o=.bc): $(wildcard src/*.h src/*/*.h src/*/*/*.h)

.PHONY: report-skips
installcheck: report-skips
report-skips:
	@$(foreach name,$(NEEDS_ICU),echo 'skipped $(name): this server has no ICU';)

# A directory changes when a part is removed from it.
$(SQL_SCRIPT): $(SQL_PARTS) $(SQL_DIRS)
	awk 'FNR == 1 && NR > 1 { print "" } { print }' $(SQL_PARTS) </dev/null >$@

$(UPDATE_SCRIPTS): scd2--%.sql: src/sql/updates/% tools/join-update.awk $(SQL_PARTS) \
		$(wildcard src/sql/updates/*.sql src/sql/updates/*/*.sql)
	awk -v versions=$* -f tools/join-update.awk $(sort $(wildcard $</*.sql)) >$@
