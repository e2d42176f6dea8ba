/*
 * former.h
 *	  Turns versions into rows of the target, bookkeeping columns included.
 */
#ifndef SCD2_FORMER_H
#define SCD2_FORMER_H

#include "engine/chain.h"
#include "engine/stored.h"

typedef struct Former
{
	const Layout *layout;
	Stored *stored;
	struct IdMaker *ids;
	bool fills[NROLES]; /* the roles that it sets; all in use, unless the caller says otherwise */

	/* The last row formed, in the target's order of columns. */
	Datum *values;
	bool *nulls;
} Former;

extern Former *former_create(const Layout *layout);
extern void former_destroy(Former *former);
extern void form_stored(Former *former, const Row *stored);
extern void form_version(Former *former, const Version *version);
extern void form_end(Former *former, Instant until);

/* ids.c */
extern struct IdMaker *ids_create(const Layout *layout);
extern char *id_of_version(struct IdMaker *ids, Row *row, Instant from);
extern char *id_of_marker(struct IdMaker *ids, const char *previous, Instant from);

#endif
