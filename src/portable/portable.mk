# scd2-portable.sql, the edition for servers that cannot load C. docs/portable.md describes it.

PORTABLE_FILES = $(wildcard src/portable/* src/portable/*/*)

portable: scd2-portable.sql

scd2-portable.sql: scd2.control $(PORTABLE_FILES) $(SQL_PARTS) $(SQL_DIRS)
	awk -v version=$(EXTVERSION) -f src/portable/join.awk src/portable/install/script.sql >$@
