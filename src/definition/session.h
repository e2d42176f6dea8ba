/*
 * session.h
 *	  The role and the settings under which a definition's SQL runs.
 */
#ifndef SCD2_SESSION_H
#define SCD2_SESSION_H

#include "definition/definition.h"

/* What to return to. An abort restores it too. */
typedef struct Session
{
	Oid user;
	int security;
	int nest;
} Session;

extern Oid relation_owner(Oid relid);
extern void require_not_dropped(Oid target, const char *name);
extern void require_owner(Oid target);
extern void require_reader(Oid target);
extern char *current_search_path(void);

extern Session session_enter(const Definition *def, Oid owner);
extern Session session_enter_as(Oid role);
extern void session_leave(Session session);

#endif
