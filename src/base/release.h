/*
 * release.h
 *	  Whether the library and the extension's SQL are of one release.
 */
#ifndef SCD2_RELEASE_H
#define SCD2_RELEASE_H

#include "fmgr.h"

/* The default_version of scd2.control. */
#define SCD2_VERSION "0.3.0"

/*
 * Where a parallel worker starts. A worker loads the library anew, perhaps after a new release has
 * replaced the file. With the release in the name, it then fails to start, and does not misread
 * what the leader shares.
 */
#define SCD2_WORKER_MAIN scd2_worker_main_0_3_0

extern void require_matching_sql(FunctionCallInfo fcinfo);

#endif
