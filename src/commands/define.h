/*
 * define.h
 *	  scd2.define and scd2.forget.
 */
#ifndef SCD2_DEFINE_H
#define SCD2_DEFINE_H

#include "catalog/catalog.h"
#include "definition/source.h"

/* A call of scd2.define. */
typedef struct Defining
{
	Definition *def;
	Definition given;		  /* the options as the caller wrote them */
	const Definition *before; /* NULL for a new definition */
	CatalogEntry *entry;
	Source *source;
	bool force;
	bool was_created;

	/*
	 * Whether the definition is new, or says something else than before. dbt defines on every run,
	 * so only then may checks apply that an earlier release did not make.
	 */
	bool is_changed;
	bool needs_zone; /* time_zone was left out, in a session that is not in UTC */
} Defining;

/* define.c */
extern Oid define_target(RangeVar *name, Definition *def, bool force);
extern void forget_target(Oid relid);

/* fit_target.c */
extern void fit_target(Defining *defining);

/* fit_form.c */
extern void form_vet_rows(const ColumnMap *map);
extern void form_vet_columns(const ColumnMap *map);
extern void form_warn_of_views(const CatalogEntry *entry, const Definition *before);
extern void form_rewrite_rows(const CatalogEntry *entry, const Definition *before);

/* redefine.c */
extern bool definition_is_changed(const Definition *before, const Definition *def);
extern bool changes_meaning(const Definition *before, const Definition *def, Option option);
extern bool vet_changes(const Defining *defining, bool is_empty);
extern void forget_outdated_progress(const Defining *defining, bool new_meaning);

/* restate.c */
extern void restate_rows(const Defining *defining);

/* vet_options.c */
extern void vet_options(const Defining *defining);

/* vet_periods.c */
extern void vet_periods(const Source *source, const Definition *def);

#endif
