/*
 * survey.h
 *	  Questions about the source as a whole, which no key_filter narrows.
 */
#ifndef SCD2_SURVEY_H
#define SCD2_SURVEY_H

#include "engine/engine.h"

/*
 * "where" is a condition on source rows. Instants are on the layout's clock unless said
 * otherwise.
 */
extern bool survey_exists(const Layout *layout, int part, const char *where);
extern Instant survey_oldest(const Layout *layout, int part, const char *where);
extern TimeRange survey_span(const Layout *layout, const char *where);
extern TimestampTz survey_newest_load(const Layout *layout, int part, TimestampTz clock);
extern void survey_buckets(const Layout *layout, int part, const char *where, RangeSet *buckets);
extern DumpArray survey_dumps(const Layout *layout, const RangeSet *ranges);
extern SourceExtent survey_extent(const Layout *layout, const RangeSet *ranges);

extern char *loaded_condition(const Layout *layout, const char *comparison, TimestampTz bound);

#endif
