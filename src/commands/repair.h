/*
 * repair.h
 *	  scd2.repair.
 */
#ifndef SCD2_REPAIR_H
#define SCD2_REPAIR_H

extern void repair_target(Oid relid);

#endif
