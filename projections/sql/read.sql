-- name: state
SELECT state FROM states WHERE stream = %(stream)s;

-- name: state_of_job
SELECT states.state FROM jobs JOIN states USING (stream) WHERE job = %(job)s;

-- name: first_verdict
SELECT verdict, states.state FROM history JOIN states USING (stream)
WHERE stream = %(stream)s AND event = %(event)s ORDER BY number LIMIT 1;

-- name: history
SELECT number, verdict, state, version, record FROM history WHERE stream = %(stream)s ORDER BY number;

-- name: jobs
-- A document's state holds all its revisions, so it comes only with the first of them.
WITH page AS (
    SELECT job, stream, accepted FROM jobs
    WHERE (%(tenant)s::text IS NULL OR tenant = %(tenant)s)
      AND (%(state)s::text IS NULL OR jobs.state = %(state)s)
      AND (%(reason)s::text IS NULL OR reason = %(reason)s)
      AND (%(profile)s::text IS NULL OR profile = %(profile)s)
      AND (cardinality(%(profiles)s::text[]) = 0 OR profile = ANY (%(profiles)s::text[]))
      AND (%(held)s::boolean IS NULL OR held = %(held)s)
      AND (%(after)s::text IS NULL OR (accepted, job) < (
          SELECT accepted, job FROM jobs WHERE job = %(after)s AND tenant = coalesce(%(tenant)s, tenant)))
    ORDER BY accepted DESC, job DESC LIMIT %(limit)s
)
SELECT job, stream,
       CASE row_number() OVER (PARTITION BY stream ORDER BY accepted DESC, job DESC) WHEN 1 THEN state END
FROM page JOIN states USING (stream) ORDER BY accepted DESC, job DESC;

-- name: documents_after
SELECT stream, state FROM states WHERE stream > %(after)s AND stream <> 'control' ORDER BY stream LIMIT %(most)s;

-- name: jobs_with_previews
SELECT DISTINCT job FROM copies JOIN jobs USING (job)
WHERE record_class = 'preview' AND NOT held AND (%(tenant)s::text IS NULL OR tenant = %(tenant)s)
  AND (cardinality(%(profiles)s::text[]) = 0 OR profile = ANY (%(profiles)s::text[]));

-- name: pages_waiting
SELECT tenant, bulk, sum(pages) FROM work
WHERE stage IN ('validate', 'render') AND tenant NOT IN (SELECT tenant FROM paused)
GROUP BY tenant, bulk;

-- name: latest_renders
SELECT started, ended, pages FROM timings WHERE stage = 'render' ORDER BY ended DESC LIMIT %(most)s;
