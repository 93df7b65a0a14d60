-- The run that asked for an approval, as TENANT/ID, and the beginning of its task.
ALTER TABLE approvals ADD COLUMN run TEXT NOT NULL DEFAULT '';
ALTER TABLE approvals ADD COLUMN task TEXT NOT NULL DEFAULT '';

-- The console's forms that have been sent.
CREATE TABLE forms (
    name    TEXT PRIMARY KEY,
    owner   TEXT NOT NULL,
    seen    BIGINT NOT NULL, -- milliseconds, by the database's clock
    done    BIGINT NOT NULL,
    outcome BYTEA            -- sealed; NULL until it is done, and once it has been dropped
);
CREATE INDEX forms_by_age ON forms (seen);
CREATE INDEX forms_kept ON forms (owner, seen) WHERE outcome IS NOT NULL;
