/*
 * fitted.h
 *	  Remembers which journals this session has found to fit their targets.
 */
#ifndef SCD2_FITTED_H
#define SCD2_FITTED_H

extern Oid fitted_journal(Oid target);
extern uint64 fitted_age(void);
extern void fitted_note(Oid target, Oid journal, uint64 checked_at);

#endif
