/*
 * placeholder.h
 *	  The forms that unchanged_value takes in columns of different types.
 */
#ifndef SCD2_PLACEHOLDER_H
#define SCD2_PLACEHOLDER_H

#include "nodes/pg_list.h"
#include "utils/uuid.h"

/* What a column, or each element of an array, holds the placeholder as. */
typedef enum PlaceholderForm
{
	PLACEHOLDER_NONE,
	PLACEHOLDER_STRING,
	PLACEHOLDER_BYTES,
	PLACEHOLDER_JSON,
	PLACEHOLDER_HSTORE,
	PLACEHOLDER_UUID,	/* only in an array */
	PLACEHOLDER_NUMBERS /* an array with an element for each byte; dates count days from 1970 */
} PlaceholderForm;

typedef struct Placeholder
{
	const char *word;
	const char *bytes; /* the word in UTF-8 */
	int nbytes;
	bool is_distinctive; /* long enough for forms that are derived from its bytes */
	bool is_debeziums;	 /* the default of Debezium, which Airbyte runs */
	List *strings;		 /* the word, and the strings that stand for it */
	pg_uuid_t uuid;
	const char *hstore; /* as that type prints it */
} Placeholder;

extern Placeholder *placeholder_create(const char *word);
extern PlaceholderForm placeholder_form(const Placeholder *placeholder, Oid type, Oid *scalar,
										bool *is_array);
extern bool placeholder_fits(const char *word, Oid type);

#endif
