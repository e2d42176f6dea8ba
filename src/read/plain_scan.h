/*
 * plain_scan.h
 *	  Runs a query whose rows come straight from sequential scans, a page at a time.
 */
#ifndef SCD2_PLAIN_SCAN_H
#define SCD2_PLAIN_SCAN_H

#include "base/query.h"

extern bool plan_only_fetches(const Plan *plan);
extern void plain_scan_run(QueryDesc *query, RowCallback callback, void *arg);
extern void plain_scan_execute(PlannedStmt *plan, const char *sql, RowCallback callback, void *arg);

#endif
