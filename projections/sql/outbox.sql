-- name: notices_of_tenant
SELECT found.* FROM unnest(%(partitions)s::int[], %(ordinals)s::bigint[]) AS done (partition, ordinal), LATERAL (
    SELECT partition, ordinal, notice FROM history
    WHERE told = %(tenant)s AND partition = done.partition AND ordinal > done.ordinal
    ORDER BY ordinal LIMIT %(most)s
) found
ORDER BY found.ordinal LIMIT %(most)s;
