CREATE TABLE logins (
    plugin    TEXT NOT NULL, -- empty for a client's registration, which belongs to the whole home
    tenant    TEXT NOT NULL,
    user_name TEXT NOT NULL,
    target    TEXT NOT NULL, -- a hash of what the login is for
    sealed    BYTEA NOT NULL, -- empty if the user is not logged in
    note      TEXT NOT NULL,
    leased    BIGINT NOT NULL, -- until when one process is renewing the token, in milliseconds
    updated   BIGINT NOT NULL,
    PRIMARY KEY (plugin, tenant, user_name, target)
);
