-- A transaction that changes a trigger's firings first writes the trigger's row here, so that replicas take turns.
CREATE TABLE trigger_locks (name TEXT PRIMARY KEY);

CREATE TABLE schedules (
    trigger_name TEXT NOT NULL,
    cron         TEXT NOT NULL,
    handled      BIGINT NOT NULL, -- milliseconds; no time up to this one is still to fire
    PRIMARY KEY (trigger_name, cron)
);

-- A delivery to a webhook, or a time of a schedule.
CREATE TABLE firings (
    trigger_name TEXT NOT NULL,
    id           TEXT NOT NULL,
    received     BIGINT NOT NULL, -- microseconds
    settings     TEXT NOT NULL,   -- a digest of the trigger's settings when it fired
    message      TEXT NOT NULL,   -- the run's task; empty once the run has started
    run          TEXT NOT NULL,   -- TENANT/ID; empty until the trigger has room for the run
    tried        BIGINT NOT NULL, -- when a replica last set out to start the run, in milliseconds by the database's clock
    started      BIGINT NOT NULL,
    problem      TEXT NOT NULL,   -- why the last try failed
    PRIMARY KEY (trigger_name, id)
);
CREATE INDEX firings_by_age ON firings (trigger_name, received);
CREATE INDEX firings_waiting ON firings (trigger_name, received) WHERE started = 0;
CREATE INDEX firings_by_run ON firings (run);

-- What a run used in one day. A row outlives its run.
CREATE TABLE spending (
    tenant       TEXT NOT NULL,
    user_name    TEXT NOT NULL,
    day          TEXT NOT NULL, -- YYYY-MM-DD, in UTC
    run          TEXT NOT NULL,
    trigger_name TEXT NOT NULL,
    served       BIGINT NOT NULL,
    input        BIGINT NOT NULL,
    output       BIGINT NOT NULL,
    cache_read   BIGINT NOT NULL,
    cache_write  BIGINT NOT NULL,
    cost         BIGINT NOT NULL, -- billionths of the currency's unit
    unpriced     BIGINT NOT NULL, -- the tokens that had no price
    PRIMARY KEY (tenant, user_name, day, run)
);
CREATE INDEX spending_by_day ON spending (day);
