/*
 * memory.h
 *	  Allocations that may be of any size.
 */
#ifndef SCD2_MEMORY_H
#define SCD2_MEMORY_H

extern void *allocate_large(MemoryContext context, size_t size);

/* For an array with an element for each of a key's rows. */
static inline void *
palloc_rows(size_t count, size_t size)
{
	return count < 1024 ? palloc(count * size) : allocate_large(CurrentMemoryContext, count * size);
}

#endif
