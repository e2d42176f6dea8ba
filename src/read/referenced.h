/*
 * referenced.h
 *	  Whether other rows can point to a target's versions.
 */
#ifndef SCD2_REFERENCED_H
#define SCD2_REFERENCED_H

extern bool is_referenced(Oid target);

#endif
