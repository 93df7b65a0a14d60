-- One event for one webhook. A row stays for a day after it was delivered, so that the event is not stored twice.
CREATE TABLE notifications (
    id       TEXT PRIMARY KEY,
    receiver TEXT NOT NULL,   -- a hash of the webhook's URL
    event    TEXT NOT NULL,   -- JSON
    created  BIGINT NOT NULL, -- milliseconds, by the database's clock
    due      BIGINT,          -- of the next attempt; NULL once it is delivered
    attempts BIGINT NOT NULL,
    problem  TEXT NOT NULL    -- of the last attempt
);
CREATE INDEX notifications_due ON notifications (receiver, due) WHERE due IS NOT NULL;
CREATE INDEX notifications_by_age ON notifications (created);
