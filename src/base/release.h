/*
 * release.h
 *	  Whether the library and the extension's SQL are of one release.
 */
#ifndef SCD2_RELEASE_H
#define SCD2_RELEASE_H

#include "fmgr.h"

/* The default_version of scd2.control. */
#define SCD2_VERSION "0.3.0"

extern void require_matching_sql(FunctionCallInfo fcinfo);

#endif
