EXTENSION = scd2
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" scd2.control)

MODULE_big = scd2
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*.c src/*/*.c)))
PG_CPPFLAGS = -Isrc
PG_CFLAGS = $(if $(filter 1,$(WERROR)),-Werror)
# PostgreSQL 15 would export every name, and those of other modules could take their place.
EXPORTS = -Wl,--version-script=$(srcdir)/src/exports.map
SHLIB_LINK = $(if $(filter linux,$(PORTNAME)),$(EXPORTS))

# The install script is these directories' files, in this order.
SQL_DIRS = $(wildcard src/sql/schema src/sql/routines src/sql/final)
SQL_PARTS = $(foreach dir,$(SQL_DIRS),$(sort $(wildcard $(dir)/*.sql)))
DATA_built = scd2--$(EXTVERSION).sql
DATA = $(wildcard src/sql/updates/*.sql)

names = $(sort $(basename $(notdir $(wildcard $(1)))))
REGRESS = $(call names,sql/setup.sql) $(filter-out setup,$(call names,sql/*.sql))
REGRESS_OPTS = --encoding=UTF8
ISOLATION = $(call names,test/isolation/specs/*.spec)
ISOLATION_OPTS = --inputdir=test/isolation --load-extension=scd2

all:

include tools/dev.mk

# The targets of dev.mk install PostgreSQL when it is missing, so they cannot depend on PGXS.
ifneq ($(filter-out $(DEV_TARGETS),$(or $(MAKECMDGOALS),all)),)
PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PGXS not found: install PostgreSQL's server development files, or set PG_CONFIG)
endif
include $(PGXS)
endif

$(OBJS) $(OBJS:.o=.bc): $(wildcard src/*.h src/*/*.h)

# A directory changes when a part is removed from it.
$(DATA_built): $(SQL_PARTS) $(SQL_DIRS)
	awk 'FNR == 1 && NR > 1 { print "" } { print }' $(SQL_PARTS) </dev/null >$@
