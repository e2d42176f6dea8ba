/*
 * links.c
 *	  Stores a target's links for the routines of src/sql/links/.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "base/json.h"
#include "base/routine.h"
#include "catalog/amend.h"

PG_FUNCTION_INFO_V1(scd2_store_links);

/* Anyone can call it, so it checks for the owners of the target and of the facts. */
Datum
scd2_store_links(PG_FUNCTION_ARGS)
{
	const CatalogEntry *entry = target_open(target_argument(fcinfo), true).entry;
	Jsonb *links = PG_GETARG_JSONB_P(1);
	StringInfo state = json_begin();

	(void) routine_call("vet_links", typed_json(entry->links), typed_json(links));
	json_put_object(state, "links", links);
	catalog_amend(entry->target, json_end(json_begin()), json_end(state));
	PG_RETURN_VOID();
}
