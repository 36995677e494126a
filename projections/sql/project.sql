-- name: lead
SELECT pg_try_advisory_lock(hashtextextended(%(role)s, 0));

-- name: give_up_when_frozen
-- A leader that stops talking loses its session, and with it its locks.
SET idle_session_timeout = '15s';
SET idle_in_transaction_session_timeout = '15s';

-- name: commit_durably
-- A crash would otherwise take back what callers were told: a job would vanish, or a revoked token return.
SET synchronous_commit = on;

-- name: heartbeat
SELECT 1;

-- name: schema_exists
SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = %(schema)s);

-- name: add_positions
INSERT INTO positions (partition) SELECT generate_series(-1, %(partitions)s::int - 1);

-- name: positions
SELECT partition, next_offset, records, halted FROM positions ORDER BY partition;

-- name: advance
UPDATE positions SET next_offset = %(next_offset)s, records = %(records)s, halted = %(halted)s
WHERE partition = %(partition)s AND next_offset = %(expected)s;

-- name: states
SELECT stream, state FROM states WHERE stream = ANY (%(streams)s);

-- name: forget
WITH s AS (DELETE FROM states WHERE stream = ANY (%(streams)s::text[])),
     p AS (DELETE FROM paused WHERE 'control' = ANY (%(streams)s::text[])),
     j AS (DELETE FROM jobs WHERE job = ANY (%(jobs)s::text[])),
     c AS (DELETE FROM copies WHERE job = ANY (%(ledgers)s::text[]))
DELETE FROM work WHERE job = ANY (%(jobs)s::text[]);

-- name: notify
SELECT pg_notify(%(channel)s, %(payload)s);

-- name: due_work
-- The front of each tenant's queue, and the jobs that are already under way.
-- Not a paused tenant's, nor those on a halted partition, whose claims would never be judged.
WITH RECURSIVE queues AS (
    (SELECT stage, bulk, tenant FROM work ORDER BY stage, bulk, tenant LIMIT 1)
    UNION ALL
    SELECT later.* FROM queues, LATERAL (
        SELECT stage, bulk, tenant FROM work
        WHERE (stage, bulk, tenant) > (queues.stage, queues.bulk, queues.tenant)
        ORDER BY stage, bulk, tenant LIMIT 1
    ) later
), possible AS NOT MATERIALIZED (
    SELECT * FROM work
    WHERE (stage = 'dispose' OR tenant NOT IN (SELECT tenant FROM paused))
      AND (NOT EXISTS (SELECT FROM positions WHERE halted IS NOT NULL) OR NOT EXISTS (
          SELECT FROM jobs JOIN positions ON halted IS NOT NULL
           AND partition = ('x' || left(stream, 8))::bit(32)::bigint %% (SELECT count(*) - 1 FROM positions)
          WHERE jobs.job = work.job))
)
SELECT front.* FROM queues, LATERAL (
    SELECT * FROM possible
    WHERE stage = queues.stage AND bulk = queues.bulk AND tenant = queues.tenant AND due <= %(now)s
    ORDER BY due LIMIT %(most)s
) front
WHERE queues.stage = 'dispose' OR queues.tenant NOT IN (SELECT tenant FROM paused)
UNION
SELECT * FROM possible WHERE job = ANY (%(jobs)s::text[]);

-- name: notices
SELECT found.* FROM unnest(%(partitions)s::int[], %(ordinals)s::bigint[]) AS done (partition, ordinal), LATERAL (
    SELECT partition, ordinal, notice FROM history
    WHERE partition = done.partition AND ordinal > done.ordinal AND notice IS NOT NULL
    ORDER BY ordinal LIMIT %(most)s
) found
ORDER BY found.ordinal;
