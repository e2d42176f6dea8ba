/*
 * undo.h
 *	  scd2.undo.
 */
#ifndef SCD2_UNDO_H
#define SCD2_UNDO_H

extern void undo_run(Oid relid);

#endif
