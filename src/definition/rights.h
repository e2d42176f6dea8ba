/*
 * rights.h
 *	  The role and the settings under which a definition's SQL runs.
 */
#ifndef SCD2_RIGHTS_H
#define SCD2_RIGHTS_H

#include "definition/definition.h"

/* The role and settings to return to. An abort restores them too. */
typedef struct Caller
{
	Oid user;
	int security;
	int nest;
} Caller;

extern Oid relation_owner(Oid relid);
extern void require_not_dropped(Oid target, const char *name);
extern void require_writable(const char *what);
extern void require_owner(Oid target);
extern void require_reader(Oid target);
extern void save_settings(Definition *def);
extern Caller become_owner(const Definition *def, Oid owner);
extern Caller become_role(Oid role);
extern void restore_caller(Caller caller);
extern void require_may_change(Oid relid);

#endif
