/*
 * arguments.h
 *	  Reading the arguments that several SQL-callable functions share.
 */
#ifndef SCD2_ARGUMENTS_H
#define SCD2_ARGUMENTS_H

#include "commands/run.h"
#include "fmgr.h"

extern char *text_argument(FunctionCallInfo fcinfo, int position);
extern bool flag_argument(FunctionCallInfo fcinfo, int position);
extern Oid target_argument(FunctionCallInfo fcinfo);
extern Oid row_type_argument(FunctionCallInfo fcinfo);
extern Request request_arguments(FunctionCallInfo fcinfo, int count);

#endif
