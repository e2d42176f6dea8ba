/*
 * log.h
 *	  What the files of the strategy "log" share.
 */
#ifndef SCD2_LOG_H
#define SCD2_LOG_H

#include "read/truncations.h"
#include "strategy/strategy.h"

/* log_truncations.c */
extern void truncations_begin(Pass *pass);
extern KeyGroup with_truncations(const Pass *pass, const KeyGroup *group);
extern EventArray spare_present_key(Pass *pass, EventArray winners, RowArray stored);

#endif
