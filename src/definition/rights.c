/*
 * rights.c
 *	  The role and the settings under which a definition's SQL runs.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "base/compat.h"
#include "base/names.h"
#include "base/query.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "definition/rights.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/syscache.h"

/* The owner of a relation. One that does not exist is an error. */
Oid
relation_owner(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table with OID %u does not exist", relid),
				errhint("It may have been dropped while this call waited."));
	owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	ReleaseSysCache(tuple);
	return owner;
}

/* After a wait. The name is from before it, or NULL if the table was gone by then. */
void
require_not_dropped(Oid target, const char *name)
{
	AcceptInvalidationMessages();
	if (name != NULL && get_rel_name(target) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("target \"%s\" was dropped while this call waited", name),
				errhint("scd2.define creates it anew."));
	(void) relation_owner(target);
}

/* Refuses "what", which would write, in a read-only transaction. */
void
require_writable(const char *what)
{
	if (XactReadOnly)
		ereport(
			ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			errmsg("cannot execute %s in a read-only transaction", what),
			errhint(
				"Call it on the primary, in a transaction that may write. scd2.diff works here."));
}

/* Refuses a role that cannot SET ROLE to a target's owner. */
void
require_owner(Oid target)
{
	Oid owner = relation_owner(target);

	if (!member_can_set_role(GetUserId(), owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of target \"%s\"", get_rel_name(target)),
				errhint("Only a role that can SET ROLE to \"%s\" may change it.",
						GetUserNameFromId(owner, false)));
}

/* The engine reads the target below the executor, which would make these checks. */
void
require_reader(Oid target)
{
	if (pg_class_aclcheck(target, GetUserId(), ACL_SELECT) != ACLCHECK_OK &&
		pg_attribute_aclcheck_all(target, GetUserId(), ACL_SELECT, ACLMASK_ALL) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(target));

	if (check_enable_rls(target, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("row security on target \"%s\" applies to role \"%s\"", get_rel_name(target),
					   GetUserNameFromId(GetUserId(), false)),
				errdetail("Hidden versions would look absent."),
				errhint("Work as the owner of a target with NO FORCE ROW LEVEL SECURITY."));
}

/* The search path with $user resolved, and pg_temp last, where it can hide nothing. */
static char *
current_search_path(void)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, fetch_search_path(false))
	{
		char *name = get_namespace_name(lfirst_oid(cell));

		if (name != NULL && !isAnyTempNamespace(lfirst_oid(cell)))
			names = lappend(names, name);
	}
	return name_list_text(lappend(names, "pg_temp"));
}

/* Saves the settings by which the session reads SQL, so that runs read it as its author did. */
void
save_settings(Definition *def)
{
	static const char *const date_orders[] = {
		[DATEORDER_YMD] = "YMD", [DATEORDER_DMY] = "DMY", [DATEORDER_MDY] = "MDY"};

	def->option[OPTION_SEARCH_PATH] = current_search_path();
	def->option[OPTION_DATE_ORDER] = pstrdup(date_orders[DateOrder]);
	def->option[OPTION_INTERVAL_STYLE] = pstrdup(GetConfigOption("IntervalStyle", false, false));
}

/* Fixes the settings that change how SQL is read or values are written. */
static Caller
fix_settings(const char *search_path, const char *zone, const char *date_order,
			 const char *interval_style)
{
	Caller caller;

	GetUserIdAndSecContext(&caller.user, &caller.security);
	caller.nest = NewGUCNestLevel();
	if (search_path != NULL)
		setting_override("search_path", search_path);
	setting_override("TimeZone", zone);

	/* Definitions of 0.1.0 saved neither. */
	setting_override("DateStyle", psprintf("ISO, %s", date_order ? date_order : "YMD"));
	setting_override("IntervalStyle", interval_style ? interval_style : "postgres");

	setting_override("extra_float_digits", "1");
	setting_override("bytea_output", "hex");
	setting_override("standard_conforming_strings", "on");
	setting_override("transform_null_equals", "off");
	setting_override("array_nulls", "on");
	setting_override("quote_all_identifiers", "off");
	return caller;
}

/*
 * Stored SQL is the owner's code, so a caller who can become the owner does, and keeps the owner
 * from taking over the session. Anyone else stays who they are.
 */
Caller
become_owner(const Definition *def, Oid owner)
{
	Caller caller =
		fix_settings(def->option[OPTION_SEARCH_PATH], def->option[OPTION_TIME_ZONE],
					 def->option[OPTION_DATE_ORDER], def->option[OPTION_INTERVAL_STYLE]);

	if (owner != caller.user && member_can_set_role(caller.user, owner))
	{
		int security = caller.security | SECURITY_LOCAL_USERID_CHANGE;

		if (!member_can_set_role(owner, caller.user))
			security |= SECURITY_RESTRICTED_OPERATION;
		SetUserIdAndSecContext(owner, security);
	}
	return caller;
}

/* For the extension's own statements, which must find nothing that a user made. */
Caller
become_role(Oid role)
{
	Caller caller = fix_settings("pg_catalog, pg_temp", "UTC", NULL, NULL);

	SetUserIdAndSecContext(role, caller.security | SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_RESTRICTED_OPERATION);
	return caller;
}

/* Ends what become_owner() or become_role() began. */
void
restore_caller(Caller caller)
{
	/* Settings that another role's code made must not outlive it. */
	AtEOXact_GUC(GetUserId() == caller.user, caller.nest);
	SetUserIdAndSecContext(caller.user, caller.security);
}

/* Refuses a change to a history that this session may not make. */
void
require_may_change(Oid relid)
{
	require_writable("a change to a history");
	require_owner(relid);
}
