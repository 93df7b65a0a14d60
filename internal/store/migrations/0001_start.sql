-- +goose Up
CREATE TABLE audit (
    id     INTEGER PRIMARY KEY,
    call   TEXT NOT NULL,
    record TEXT NOT NULL
);

CREATE TABLE secrets (
    name    TEXT PRIMARY KEY,
    hosts   TEXT NOT NULL,
    sealed  BLOB NOT NULL,
    updated INTEGER NOT NULL
);

CREATE TABLE sessions (
    name    TEXT PRIMARY KEY,
    state   BLOB NOT NULL,
    updated INTEGER NOT NULL
);
