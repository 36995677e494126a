-- name: trail
SELECT ordinal, number, verdict, record FROM history
WHERE partition = %(partition)s AND ordinal >= %(start)s AND ordinal < %(end)s ORDER BY ordinal;

-- name: trail_of_tenant
-- A document is shown whole or not at all, since its records are numbered and judged together.
SELECT ordinal, number, verdict, record FROM history
WHERE partition = %(partition)s AND ordinal < %(end)s AND stream IN (
    SELECT stream FROM jobs WHERE tenant = %(tenant)s GROUP BY stream
    HAVING cardinality(%(profiles)s::text[]) = 0 OR bool_and(profile = ANY (%(profiles)s::text[]))
) ORDER BY ordinal;

-- name: trail_of_document
SELECT ordinal, number, verdict, record FROM history WHERE stream = %(stream)s ORDER BY number;

-- name: documents_accepted_before
SELECT DISTINCT stream FROM jobs
WHERE tenant = %(tenant)s AND accepted < %(until)s AND stream > %(after)s ORDER BY stream LIMIT %(most)s;

-- name: records_of_documents
SELECT stream, record FROM history WHERE stream = ANY (%(streams)s) ORDER BY stream, number;

-- name: subtrees_table
-- Only a cache, filled as proofs are asked for. Every proof is checked against a signed root.
SELECT pg_advisory_xact_lock(hashtextextended('scanledger.subtrees', 0));
CREATE TABLE IF NOT EXISTS subtrees (
    partition int,
    start bigint,
    width bigint,
    hash bytea NOT NULL,
    PRIMARY KEY (partition, start, width)
);

-- name: subtree
SELECT hash FROM subtrees WHERE partition = %(partition)s AND start = %(start)s AND width = %(width)s;

-- name: keep_subtree
INSERT INTO subtrees VALUES (%(partition)s, %(start)s, %(width)s, %(hash)s) ON CONFLICT DO NOTHING;

-- name: hold_still
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;

-- name: records_before
SELECT record FROM history WHERE stream = ANY (%(streams)s) AND ordinal < %(end)s ORDER BY ordinal;

-- name: control_records_naming
SELECT record FROM history
WHERE partition = -1 AND verdict = 'applied' AND position(%(name)s::bytea IN record) > 0 ORDER BY ordinal;
