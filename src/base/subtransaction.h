/*
 * subtransaction.h
 *	  Doing something that may fail, or may have to be taken back.
 */
#ifndef SCD2_SUBTRANSACTION_H
#define SCD2_SUBTRANSACTION_H

extern ErrorData *try_in_subtransaction(bool (*work)(void *arg), void *arg);

#endif
