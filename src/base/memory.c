/*
 * memory.c
 *	  Allocations that may be of any size.
 *
 * Large ones ask for huge pages. With small pages, much of the time goes to faults, and under
 * random access to translating addresses.
 */
#include "postgres.h"

#include <sys/mman.h>

#include "base/memory.h"

#define HUGE_PAGE_SIZE (2 * 1024 * 1024)

/* Allocates without the usual limit of 1 GB. */
void *
allocate_large(MemoryContext context, size_t size)
{
	char *start = MemoryContextAllocHuge(context, size);

#ifdef MADV_HUGEPAGE
	char *first = (char *) TYPEALIGN(HUGE_PAGE_SIZE, start);

	if (first + HUGE_PAGE_SIZE <= start + size)
		(void) madvise(first, TYPEALIGN_DOWN(HUGE_PAGE_SIZE, start + size - first), MADV_HUGEPAGE);
#endif
	return start;
}
