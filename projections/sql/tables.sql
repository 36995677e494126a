-- name: tables
-- Partition -1 is the control log.
CREATE TABLE positions (
    partition int PRIMARY KEY,
    next_offset bigint NOT NULL DEFAULT 0,
    records bigint NOT NULL DEFAULT 0,
    halted text
);

-- The fold's state, as MessagePack, by document hash. The control log's is under 'control'.
CREATE TABLE states (
    stream text COLLATE "C" PRIMARY KEY,
    state bytea NOT NULL
);
ALTER TABLE states ALTER state SET STORAGE EXTERNAL;

CREATE TABLE history (
    partition int NOT NULL,
    ordinal bigint NOT NULL,
    stream text COLLATE "C" NOT NULL,
    number bigint NOT NULL,
    event text COLLATE "C" NOT NULL,
    verdict text NOT NULL,
    state text,
    version bigint,
    record bytea NOT NULL,
    notice bytea,
    told text COLLATE "C"  -- the tenant that the notice is for
);

CREATE TABLE jobs (
    job text COLLATE "C" PRIMARY KEY,
    stream text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    state text COLLATE "C" NOT NULL,
    reason text,
    profile text NOT NULL,
    held boolean NOT NULL,
    accepted timestamptz NOT NULL,
    watch text COLLATE "C",  -- what it waits for, if anything
    since timestamptz,
    deadline timestamptz,
    stalled boolean NOT NULL
);

-- The artifact ledger: every copy that has not been deleted.
CREATE TABLE copies (
    job text COLLATE "C" NOT NULL,
    key text NOT NULL,
    kind text NOT NULL,
    record_class text NOT NULL,
    size bigint NOT NULL,
    created timestamptz NOT NULL,
    expires timestamptz
);
CREATE INDEX ON copies (job);

-- The backlog. A job that has just made progress is due last, so that jobs take turns.
CREATE TABLE work (
    job text COLLATE "C" NOT NULL,
    stage text COLLATE "C" NOT NULL,
    bulk boolean NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    due timestamptz NOT NULL,
    pages int NOT NULL,
    tasks bytea NOT NULL,
    PRIMARY KEY (job, stage)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500);

CREATE TABLE paused (tenant text COLLATE "C" PRIMARY KEY);

-- Each attempt that ended in a result, and under the stage 'job', each job from acceptance to promotion.
CREATE TABLE timings (
    stage text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    bulk boolean NOT NULL,
    ready timestamptz NOT NULL,
    started timestamptz NOT NULL,
    ended timestamptz NOT NULL,
    pages int NOT NULL
);

-- Running totals by two labels. Pages are left half empty, so that an update stays in its page.
CREATE TABLE counters (
    name text COLLATE "C",
    first text COLLATE "C",
    second text COLLATE "C",
    bucket int,
    value bigint NOT NULL,
    PRIMARY KEY (name, first, second, bucket)
) WITH (fillfactor = 50);

-- name: indexes
-- Made after a rebuild has loaded the tables, which is faster than keeping them up meanwhile.
CREATE UNIQUE INDEX ON history (partition, ordinal);
CREATE INDEX ON history (stream, event);
CREATE INDEX ON history (partition, ordinal) WHERE notice IS NOT NULL;
CREATE INDEX ON history (told, partition, ordinal) WHERE told IS NOT NULL;
CREATE INDEX ON jobs (accepted, job);
CREATE INDEX ON jobs (tenant, accepted, job);
CREATE INDEX ON jobs (tenant, state, accepted, job);
CREATE INDEX ON copies (record_class, created) WHERE record_class IN ('preview', 'temporary');
CREATE INDEX ON copies (expires) WHERE expires IS NOT NULL;
CREATE INDEX ON jobs (watch, tenant, since, deadline) WHERE watch IS NOT NULL;
CREATE INDEX ON jobs (job) WHERE stalled;
CREATE INDEX ON work (stage, bulk, tenant, due);
CREATE INDEX ON timings (stage, ended);
ANALYZE positions, states, history, jobs, copies, work, timings;
