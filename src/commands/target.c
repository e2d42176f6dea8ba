/*
 * target.c
 *	  Opening a target that has a definition.
 */
#include "postgres.h"

#include "commands/target.h"
#include "read/target_lock.h"

/* Locks the target of a catalog entry, to read it or to write it. */
Target
target_of_entry(CatalogEntry *entry, bool for_writing)
{
	Target target = {entry, .backend = backend_of(entry->target)};

	target_lock(entry->target, for_writing ? target.backend->write_lock : AccessShareLock,
				for_writing);
	target.owner = relation_owner(entry->target);
	if (for_writing)
		journal_hand_over(entry->target, entry->journal);
	return target;
}

/* Takes the target's turn, or just reads its definition, and locks it. */
Target
target_open(Oid relid, bool for_writing)
{
	if (!for_writing)
		return target_of_entry(catalog_read(relid), false);
	require_may_change(relid);
	return target_of_entry(catalog_take_turn(relid, false), true);
}

/* Like become_owner(), and refuses a role that cannot see all of the target's rows. */
Caller
become_target_owner(Target target)
{
	Caller caller = become_owner(target.entry->def, target.owner);

	require_reader(target.entry->target);
	return caller;
}
