-- The time of a step for each value of its argument `batch`. As in the report, percentiles are by
-- nearest rank, over the whole steps after warm-up.
WITH steady AS (
  SELECT release, program, arguments['batch'] AS batch, duration_ns
  FROM steps
  WHERE whole AND NOT warm_up AND arguments['batch'] IS NOT NULL
),
ranked AS (
  SELECT *,
    row_number() OVER (PARTITION BY release, program, batch ORDER BY duration_ns) AS place,
    count(*) OVER (PARTITION BY release, program, batch) AS places
  FROM steady
)
SELECT release, program, batch, count(*) AS steps,
  min(CASE WHEN 100 * CAST(place AS BIGINT) >= 50 * places THEN duration_ns END) AS p50_ns,
  min(CASE WHEN 100 * CAST(place AS BIGINT) >= 99 * places THEN duration_ns END) AS p99_ns
FROM ranked
GROUP BY release, program, batch
ORDER BY release, program NULLS LAST, TRY_CAST(batch AS DOUBLE) NULLS LAST, batch
