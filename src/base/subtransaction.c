/*
 * subtransaction.c
 *	  Doing something that may fail, or may have to be taken back.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/subtransaction.h"
#include "utils/resowner.h"

/*
 * Calls "work" in a subtransaction, which is kept only if that returns true. Returns the error that
 * it raised, or NULL. What it allocates stays in the caller's memory context.
 */
ErrorData *
try_in_subtransaction(bool (*work)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;
	volatile bool is_kept = false;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		if (work(arg))
		{
			ReleaseCurrentSubTransaction();
			is_kept = true;
		}
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();

	if (!is_kept)
		RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	return error;
}
