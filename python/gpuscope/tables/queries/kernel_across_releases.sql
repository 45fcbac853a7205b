-- Each kernel's time in each release. The costliest kernel comes first.
WITH totals AS (
  SELECT name, release, count(*) AS runs, CAST(sum(duration_ns) AS BIGINT) AS total_ns,
    max(duration_ns) AS max_ns
  FROM kernels
  GROUP BY name, release
),
with_all_releases AS (
  SELECT *, sum(total_ns) OVER (PARTITION BY name) AS all_releases_ns FROM totals
)
SELECT name, release, runs, total_ns, CAST(total_ns AS DOUBLE) / runs AS mean_ns, max_ns
FROM with_all_releases
ORDER BY all_releases_ns DESC, name, release
