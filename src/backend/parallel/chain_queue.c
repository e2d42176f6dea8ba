/*
 * chain_queue.c
 *	  A queue from each worker to the leader, which takes the place of the worker's file.
 *
 * Both ends may wait without emptying the queues of exchange.c, since chains come only after the
 * members' last meeting. If one end fails, the other waits on until the leader has the error.
 */
#include "postgres.h"

#include "backend/parallel/team.h"
#include "storage/proc.h"

#define QUEUE_SIZE ((size_t) 512 * 1024)

/* Asks for the shared memory of the queues. */
void
chain_queues_estimate(ParallelContext *context)
{
	shm_toc_estimate_chunk(&context->estimator, mul_size(QUEUE_SIZE, context->nworkers));
	shm_toc_estimate_keys(&context->estimator, 1);
}

/* Creates the queues, and returns the leader's end of each. */
shm_mq_handle **
chain_queues_create(ParallelContext *context)
{
	char *queues = shm_toc_allocate(context->toc, mul_size(QUEUE_SIZE, context->nworkers));
	shm_mq_handle **ends = palloc(context->nworkers * sizeof(shm_mq_handle *));

	shm_toc_insert(context->toc, TOC_CHAIN_QUEUES, queues);
	for (int i = 0; i < context->nworkers; i++)
	{
		shm_mq *queue = shm_mq_create(queues + i * QUEUE_SIZE, QUEUE_SIZE);

		shm_mq_set_receiver(queue, MyProc);
		ends[i] = shm_mq_attach(queue, context->seg, NULL);
	}
	return ends;
}

/* This worker's end of its queue, or NULL if it is to write a file. */
shm_mq_handle *
chain_queue_attach(dsm_segment *segment, shm_toc *toc)
{
	char *queues = shm_toc_lookup(toc, TOC_CHAIN_QUEUES, true);
	shm_mq *queue;

	if (queues == NULL)
		return NULL;
	queue = (shm_mq *) (queues + ParallelWorkerNumber * QUEUE_SIZE);
	shm_mq_set_sender(queue, MyProc);
	return shm_mq_attach(queue, segment, NULL);
}

/* The leader is woken when enough has piled up, or when the queue is detached. */
void
chain_queue_write(shm_mq_handle *queue, const void *data, size_t size)
{
	while (shm_mq_send(queue, size, data, false, false) != SHM_MQ_SUCCESS)
		exchange_wait();
}

/* Reads what one call has written. */
void
chain_queue_read(shm_mq_handle *queue, void *place, size_t size)
{
	void *message;
	Size length;

	while (shm_mq_receive(queue, &length, &message, false) != SHM_MQ_SUCCESS)
		exchange_wait();
	if (length != size)
		elog(ERROR, "a parallel worker sent %zu bytes in place of %zu", length, size);
	memcpy(place, message, size);
}
