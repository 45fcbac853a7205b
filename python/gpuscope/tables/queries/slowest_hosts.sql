-- Hosts, the slowest first. A host may just be given larger batches, so each step is compared with
-- the fleet's median for the same work, and `slowdown` is the median of those ratios.
WITH steady AS (
  SELECT release, host, program, name, phase, arguments['batch'] AS batch, duration_ns
  FROM steps
  WHERE whole AND NOT warm_up
),
compared AS (
  SELECT release, host, duration_ns,
    CAST(duration_ns AS DOUBLE) / nullif(usual_ns, 0) AS ratio,
    row_number() OVER (PARTITION BY release, host ORDER BY duration_ns) AS place,
    count(*) OVER (PARTITION BY release, host) AS places
  FROM (
    SELECT *, median(duration_ns) OVER (PARTITION BY release, program, name, phase, batch) AS usual_ns
    FROM steady
  ) AS with_usual
),
timed AS (
  SELECT release, host, median(ratio) AS slowdown, count(*) AS steps,
    CAST(sum(duration_ns) AS BIGINT) AS total_ns,
    min(CASE WHEN 100 * CAST(place AS BIGINT) >= 50 * places THEN duration_ns END) AS p50_ns,
    min(CASE WHEN 100 * CAST(place AS BIGINT) >= 99 * places THEN duration_ns END) AS p99_ns
  FROM compared
  GROUP BY release, host
),
-- A host with no steps is still listed, and so are unreadable files, which have no host.
hosts AS (
  SELECT release, host, count(*) AS traces,
    count(CASE WHEN NOT complete THEN 1 END) AS incomplete_traces
  FROM traces
  GROUP BY release, host
)
SELECT h.release, h.host, slowdown, coalesce(t.steps, 0) AS steps, total_ns, p50_ns, p99_ns,
  h.traces, incomplete_traces
FROM hosts h
LEFT JOIN timed t ON t.release = h.release AND t.host IS NOT DISTINCT FROM h.host
ORDER BY slowdown DESC NULLS LAST, h.release, h.host NULLS LAST
