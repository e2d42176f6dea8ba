/*
 * key_bloom.h
 *	  A Bloom filter of keys that several processes can fill at once.
 *
 * It may hold a key that was never added, but never lacks one that was. All the bits of a key lie
 * in one word, so of two processes that add a key, exactly one is told that it is new.
 */
#ifndef SCD2_KEY_BLOOM_H
#define SCD2_KEY_BLOOM_H

#include "port/atomics.h"

/* With more keys for each word, too many others would seem to be there. */
#define KEY_BLOOM_KEYS_PER_WORD 4

typedef struct KeyBloom
{
	pg_atomic_uint64 *words;
	uint32 count;
} KeyBloom;

/* All of these take a key_hash(). */
static inline pg_atomic_uint64 *
key_bloom_word(const KeyBloom *bloom, uint32 hash)
{
	return &bloom->words[(uint64) hash * bloom->count >> 32];
}

static inline uint64
key_bloom_bits(uint32 hash)
{
	uint64 mixed = hash * UINT64CONST(0x9E3779B97F4A7C15);
	uint64 bits = 0;

	for (int shift = 34; shift < 64; shift += 6)
		bits |= UINT64CONST(1) << (mixed >> shift & 63);
	return bits;
}

/* Returns true only if the key was not there before. */
static inline bool
key_bloom_add(const KeyBloom *bloom, uint32 hash)
{
	uint64 bits = key_bloom_bits(hash);

	return (pg_atomic_fetch_or_u64(key_bloom_word(bloom, hash), bits) & bits) != bits;
}

/* NULL holds no key. */
static inline bool
key_bloom_may_hold(const KeyBloom *bloom, uint32 hash)
{
	return bloom != NULL &&
		   (~pg_atomic_read_u64(key_bloom_word(bloom, hash)) & key_bloom_bits(hash)) == 0;
}

#endif
