-- name: stage_percentiles
SELECT stage, count(*),
    percentile_disc('{0.5,0.95,0.99}'::float8[]) WITHIN GROUP (ORDER BY date_part('epoch', started - ready)),
    percentile_disc('{0.5,0.95,0.99}'::float8[]) WITHIN GROUP (ORDER BY date_part('epoch', ended - started))
FROM timings
WHERE stage = ANY (%(stages)s::text[]) AND ended >= %(since)s AND bulk = %(bulk)s
  AND (%(tenant)s::text IS NULL OR tenant = %(tenant)s)
GROUP BY stage;

-- name: waits_by_bucket
-- By the bucket in which each wait ended: the longest, and the earliest start.
SELECT stage, floor(date_part('epoch', served - %(since)s) / %(width)s)::int AS bucket,
    max(date_part('epoch', served - ready)), min(ready)
FROM timings, LATERAL (SELECT CASE stage WHEN 'job' THEN ended ELSE started END) AS wait (served)
WHERE stage = ANY (%(stages)s::text[]) AND ended >= %(since)s AND bulk = %(bulk)s
  AND (%(tenant)s::text IS NULL OR tenant = %(tenant)s)
GROUP BY stage, bucket;

-- name: waiting_now
-- A paused tenant's jobs are not the plane's lag.
WITH open AS (
    SELECT job, stage, due FROM work
    WHERE stage = ANY (%(stages)s::text[]) AND bulk = %(bulk)s
      AND (tenant = %(tenant)s OR %(tenant)s::text IS NULL AND tenant NOT IN (SELECT tenant FROM paused))
)
SELECT stage, count(*), min(due) FROM open WHERE due <= %(now)s GROUP BY stage
UNION ALL
SELECT 'job', count(*), min(accepted) FROM open JOIN jobs USING (job) WHERE state <> 'archived';

-- name: add_counters
INSERT INTO counters
SELECT * FROM unnest(
    %(names)s::text[], %(firsts)s::text[], %(seconds)s::text[], %(buckets)s::int[], %(values)s::bigint[]
)
ON CONFLICT (name, first, second, bucket) DO UPDATE SET value = counters.value + excluded.value;

-- name: counters
SELECT name, first, second, bucket, value FROM counters;

-- name: watched
SELECT watch, tenant, count(*), min(since), count(*) FILTER (WHERE deadline < %(now)s), min(deadline)
FROM jobs WHERE watch IS NOT NULL AND since <= %(now)s GROUP BY watch, tenant;

-- name: queues
SELECT stage, bulk, count(*), min(due) FROM work
WHERE stage = ANY (%(stages)s::text[]) AND due <= %(now)s
  AND (stage = 'dispose' OR tenant NOT IN (SELECT tenant FROM paused))
GROUP BY stage, bulk;

-- name: deletions
SELECT count(*), min(expires),
    (SELECT count(*) FROM jobs WHERE stalled),
    (SELECT min(created) FROM copies WHERE record_class = 'temporary')
FROM copies WHERE expires < %(now)s;

-- name: records_at
SELECT partition, record FROM history
JOIN unnest(%(partitions)s::int[], %(ordinals)s::bigint[]) AS wanted (partition, ordinal) USING (partition, ordinal);

-- name: database_clock
SELECT clock_timestamp();

-- name: roles_held
SELECT role FROM unnest(%(roles)s::text[]) AS role WHERE EXISTS (
    SELECT FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND objsubid = 1
      AND (classid::bigint << 32 | objid::bigint) = hashtextextended(%(schema)s || '.' || role, 0)
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
);
