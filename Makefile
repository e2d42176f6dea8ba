EXTENSION = scd2
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" scd2.control)

MODULE_big = scd2
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*.c src/*/*.c src/*/*/*.c)))
PG_CPPFLAGS = -Isrc
PG_CFLAGS = $(if $(filter 1,$(WERROR)),-Werror)
# PostgreSQL 15 would export every name, and those of other modules could take their place.
EXPORTS = -Wl,--version-script=$(srcdir)/src/exports.map
SHLIB_LINK = $(if $(filter linux,$(PORTNAME)),$(EXPORTS))

SQL_SCRIPT = scd2--$(EXTVERSION).sql
# An update script is a directory with a list until "make freeze" pins it as one file.
UPDATE_SCRIPTS = $(patsubst src/sql/updates/%/update.list,scd2--%.sql,$(wildcard src/sql/updates/*/update.list))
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

# Each script is the files that a list names, one after the other; see src/sql/shared.list.
listed = $(foreach entry,$(shell sed '/^[^a-z]/d' $(1)),\
	$(if $(filter %.list,$(entry)),$(call listed,$(entry)),$(or $(sort $(wildcard $(entry))),$(entry))))
JOIN = sed -e 's/@VERSION@/$(EXTVERSION)/g' $(strip $(call listed,$<)) >$@
# Directories too, which change when a file is removed.
SQL_SOURCES := scd2.control $(shell find src/sql src/portable)

$(SQL_SCRIPT): src/sql/extension/install.list $(SQL_SOURCES)
	@$(JOIN)

$(UPDATE_SCRIPTS): scd2--%.sql: src/sql/updates/%/update.list $(SQL_SOURCES)
	@$(JOIN)

portable: scd2-portable.sql

scd2-portable.sql: src/portable/portable.list $(SQL_SOURCES)
	@$(JOIN)
