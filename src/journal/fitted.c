/*
 * fitted.c
 *	  Remembers which journals this session has found to fit their targets.
 *
 * A fit depends on the target, its partitions, the journal, its view and the function of its
 * triggers. To be safe, all is forgotten when any relation or function changes. So it is after a
 * rollback, which may take back the fitting itself.
 */
#include "postgres.h"

#include "access/xact.h"
#include "journal/fitted.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/syscache.h"

typedef struct Fit
{
	Oid target;
	Oid journal;
	uint64 checked_at;
} Fit;

static HTAB *fits;

/* Counts the events that outdate all fits. */
static uint64 age;

static void
on_relation(Datum arg, Oid relid)
{
	age++;
}

static void
on_function(Datum arg, int cache, uint32 hash)
{
	age++;
}

static void
on_transaction(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		age++;
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId own, SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		age++;
}

static HTAB *
known_fits(void)
{
	if (fits == NULL)
	{
		HASHCTL entries = {.keysize = sizeof(Oid), .entrysize = sizeof(Fit)};

		CacheRegisterRelcacheCallback(on_relation, 0);
		CacheRegisterSyscacheCallback(PROCOID, on_function, 0);
		RegisterXactCallback(on_transaction, NULL);
		RegisterSubXactCallback(on_subtransaction, NULL);
		fits = hash_create("scd2 fitted journals", 16, &entries, HASH_ELEM | HASH_BLOBS);
	}
	return fits;
}

/* A target's journal if it still fits, or else InvalidOid. */
Oid
fitted_journal(Oid target)
{
	const Fit *fit = hash_search(known_fits(), &target, HASH_FIND, NULL);

	AcceptInvalidationMessages();
	return fit != NULL && fit->checked_at == age ? fit->journal : InvalidOid;
}

/* To be read before a check, so that a change during it counts. */
uint64
fitted_age(void)
{
	return age;
}

/* Notes the outcome of that check. */
void
fitted_note(Oid target, Oid journal, uint64 checked_at)
{
	Fit *fit = hash_search(known_fits(), &target, HASH_ENTER, NULL);

	*fit = (Fit){target, journal, checked_at};
}
