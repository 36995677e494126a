-- name: search_is_there
SELECT to_regclass('search_entries') IS NOT NULL;

-- name: search_take_turn
SELECT pg_advisory_xact_lock(hashtextextended(%(schema)s, 0));

-- name: search_tables
-- A term is a keyed hash. Its top bits (term >> 60) say which source it is from.
CREATE TABLE search_entries (
    job text COLLATE "C" PRIMARY KEY,
    tenant text COLLATE "C" NOT NULL,
    profile text NOT NULL,
    accepted timestamptz NOT NULL,
    -- The sources that were indexed or forgotten. Nothing is ever added to one of them again.
    settled bigint[] NOT NULL DEFAULT '{}',
    -- When to look again for an artifact that the store had lost.
    retry timestamptz,
    terms bigint[] NOT NULL DEFAULT '{}'
) WITH (autovacuum_vacuum_scale_factor = 0.01);
ALTER TABLE search_entries ALTER terms SET STORAGE EXTERNAL;
-- Every search reads the whole pending list, so it is kept short.
CREATE INDEX ON search_entries USING gin (terms) WITH (gin_pending_list_limit = 512);
CREATE INDEX ON search_entries (retry) WHERE retry IS NOT NULL;

-- Which pages each term is on, in sorted runs, so that a look-up in a long document reads only one.
CREATE TABLE search_places (
    job text COLLATE "C" NOT NULL,
    last_term bigint NOT NULL,
    places bytea NOT NULL,
    PRIMARY KEY (job, last_term)
);
ALTER TABLE search_places ALTER places SET STORAGE EXTERNAL;

CREATE TABLE search_positions (
    partition int PRIMARY KEY,
    ordinal bigint NOT NULL
);

-- Writers of a job take turns on its row, and each then sees what the one before has settled.
CREATE FUNCTION search_lock(_job text, _tenant text, _profile text, _accepted timestamptz)
RETURNS bigint[] LANGUAGE sql AS $$
    INSERT INTO search_entries (job, tenant, profile, accepted) VALUES (_job, _tenant, _profile, _accepted)
    ON CONFLICT DO NOTHING;
    SELECT settled FROM search_entries WHERE job = _job FOR UPDATE;
$$;

CREATE FUNCTION search_store(
    _job text, _settled bigint[], _sources bigint[], _terms bigint[], _lasts bigint[], _places bytea[],
    _retry timestamptz
) RETURNS void LANGUAGE sql AS $$
    INSERT INTO search_places
    SELECT _job, * FROM unnest(_lasts, _places) AS run (last_term, places) WHERE last_term >> 60 <> ALL (_settled);
    UPDATE search_entries SET
        terms = terms || ARRAY(SELECT term FROM unnest(_terms) term WHERE term >> 60 <> ALL (_settled)),
        settled = ARRAY(SELECT DISTINCT unnest(_settled || _sources)),
        retry = _retry
    WHERE job = _job;
$$;

CREATE FUNCTION search_forget(_job text, _settled bigint[], _sources bigint[]) RETURNS void LANGUAGE sql AS $$
    -- The log will say that these are gone, so a crash must not bring them back.
    SELECT set_config('synchronous_commit', 'on', true);
    DELETE FROM search_places WHERE job = _job AND last_term >> 60 = ANY (_sources);
    UPDATE search_entries SET
        terms = ARRAY(SELECT term FROM unnest(terms) term WHERE term >> 60 <> ALL (_sources)),
        settled = ARRAY(SELECT DISTINCT unnest(_settled || _sources))
    WHERE job = _job;
$$;

-- A job must have one term of each clause. The index alone decides that, since the arrays are slow to read.
CREATE FUNCTION search_find(_tenant text, _profiles text[], _clauses text[], _after text, _most int)
RETURNS SETOF text LANGUAGE plpgsql ROWS 10 SET work_mem = '32MB' AS $$
BEGIN
    RETURN QUERY EXECUTE
        'SELECT job FROM search_entries WHERE tenant = $1 AND (cardinality($2) = 0 OR profile = ANY ($2))'
        || (SELECT string_agg(' AND terms && ' || quote_literal(c::bigint[]), '') FROM unnest(_clauses) c)
        || ' AND ($3 IS NULL OR (accepted, job) < (SELECT accepted, job FROM jobs WHERE job = $3 AND tenant = $1))'
        || ' ORDER BY accepted DESC, job DESC LIMIT $4'
    USING _tenant, _profiles, _after, _most;
END
$$;

-- name: search_store
SELECT search_store(
    %(job)s, search_lock(%(job)s, %(tenant)s, %(profile)s, %(accepted)s), %(sources)s::bigint[],
    %(terms)s::bigint[], %(lasts)s::bigint[], %(places)b::bytea[], %(retry)s
);

-- name: search_forget
SELECT search_forget(%(job)s, search_lock(%(job)s, %(tenant)s, %(profile)s, %(accepted)s), %(sources)s::bigint[]);

-- name: search_remains
SELECT EXISTS (SELECT FROM search_places WHERE job = %(job)s AND last_term >> 60 = ANY (%(sources)s::bigint[]))
    OR EXISTS (
        SELECT FROM search_entries, unnest(terms) term
        WHERE job = %(job)s AND term >> 60 = ANY (%(sources)s::bigint[])
    );

-- name: search_settled
SELECT settled FROM search_entries WHERE job = %(job)s;

-- name: search_news
-- Every promotion and erasure has a notice. Ordinals are the same after a replay.
SELECT found.* FROM positions LEFT JOIN search_positions done USING (partition), LATERAL (
    SELECT partition, ordinal, notice FROM history
    WHERE partition = positions.partition AND ordinal > coalesce(done.ordinal, -1) AND notice IS NOT NULL
    ORDER BY ordinal LIMIT %(most)s
) found
ORDER BY found.ordinal;

-- name: search_advance
INSERT INTO search_positions
SELECT * FROM unnest(%(partitions)s::int[], %(ordinals)s::bigint[]) ORDER BY 1
ON CONFLICT (partition) DO UPDATE SET ordinal = greatest(search_positions.ordinal, excluded.ordinal)
RETURNING partition;

-- name: search_retries
UPDATE search_entries SET retry = %(again)s WHERE job IN (
    SELECT job FROM search_entries WHERE retry <= %(now)s AND cardinality(settled) < %(sources)s LIMIT 20
) RETURNING job;

-- name: search_find
SELECT job, states.state
FROM search_find(%(tenant)s, %(profiles)s::text[], %(clauses)s::text[], %(after)s, %(most)s)
    WITH ORDINALITY AS hit (job, place)
JOIN jobs USING (job) JOIN states USING (stream) ORDER BY place;

-- name: search_places
SELECT job, (SELECT places FROM search_places WHERE (job, last_term) = (run.job, run.last_term)) FROM (
    SELECT DISTINCT found.* FROM unnest(%(jobs)s::text[]) wanted, unnest(%(terms)s::bigint[]) term, LATERAL (
        SELECT job, last_term FROM search_places WHERE job = wanted AND last_term >= term
        ORDER BY last_term LIMIT 1
    ) found
) run;

-- name: search_holdings
-- A source is overlooked if it is not settled, and neither a notice nor a retry will bring the indexer back.
SELECT job,
    ARRAY(
        SELECT term >> 60 FROM unnest(terms) term
        UNION SELECT last_term >> 60 FROM search_places WHERE search_places.job = jobs.job
    ),
    coalesce(settled, '{}'),
    retry IS NOT NULL OR EXISTS (
        SELECT FROM history LEFT JOIN search_positions done USING (partition)
        WHERE stream = jobs.stream AND notice IS NOT NULL AND history.ordinal > coalesce(done.ordinal, -1)
    )
FROM jobs LEFT JOIN search_entries USING (job) WHERE job = ANY (%(jobs)s::text[]);

-- name: search_strangers
SELECT job FROM (SELECT job FROM search_entries UNION SELECT job FROM search_places) indexed
WHERE NOT EXISTS (SELECT FROM jobs WHERE job = indexed.job);
