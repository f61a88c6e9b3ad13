-- Written for SQLite. For PostgreSQL the two type names that differ are replaced; see migrations.rs.

-- One row, from the first start on. Every change to a tenant raises its revision.
CREATE TABLE directory (
    id         INTEGER PRIMARY KEY,
    revision   INTEGER NOT NULL,
    -- The id of the key that seals the entries.
    master_key INTEGER NOT NULL
);

CREATE TABLE tenants (
    tenant        INTEGER PRIMARY KEY,
    -- Null once it is deleted.
    id            TEXT UNIQUE,
    revision      INTEGER NOT NULL,
    -- For a deleted one: when to look for the last time for rows that its dispatches wrote late.
    last_sweep_at INTEGER
);
CREATE INDEX tenants_by_revision ON tenants (revision);
CREATE INDEX tenants_to_sweep ON tenants (last_sweep_at) WHERE last_sweep_at IS NOT NULL;

-- A tenant's profile, settings, tools and secrets, each encrypted.
CREATE TABLE tenant_entries (
    tenant   INTEGER NOT NULL,
    name     TEXT NOT NULL,
    position INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    sealed   BLOB NOT NULL,
    PRIMARY KEY (tenant, name)
);

CREATE TABLE calls (
    id          INTEGER PRIMARY KEY,
    tenant      INTEGER NOT NULL,
    call_id     TEXT NOT NULL,
    version     INTEGER NOT NULL,
    from_number TEXT,
    to_number   TEXT,
    touched_at  INTEGER NOT NULL,
    -- When the call's details are due to be erased, under `record: metadata`.
    forget_at   INTEGER,
    head        BLOB NOT NULL
);
CREATE UNIQUE INDEX calls_by_call_id ON calls (tenant, call_id);
CREATE INDEX calls_by_tenant ON calls (tenant, id);
CREATE INDEX calls_by_from_number ON calls (tenant, from_number, id) WHERE from_number IS NOT NULL;
CREATE INDEX calls_by_to_number ON calls (tenant, to_number, id) WHERE to_number IS NOT NULL;
CREATE INDEX calls_to_forget ON calls (forget_at) WHERE forget_at IS NOT NULL;

CREATE TABLE dispatches (
    id       INTEGER PRIMARY KEY,
    tenant   INTEGER NOT NULL,
    call_key INTEGER NOT NULL REFERENCES calls (id) ON DELETE CASCADE,
    name     TEXT NOT NULL,
    outcome  TEXT NOT NULL,
    -- While it is pending: when its server is taken to have died. Afterwards, if it took over a second: when it ended.
    ends_at  INTEGER,
    -- What the repeat rules keep of a write, and the call's version when that last changed.
    version  INTEGER NOT NULL,
    summary  BLOB,
    record   BLOB NOT NULL
);
CREATE INDEX dispatches_by_call ON dispatches (call_key, id);
-- A node reads only the writes that changed since it last saw the call.
-- PostgreSQL only: CREATE INDEX writes_by_version ON dispatches (call_key, version) WHERE summary IS NOT NULL;
CREATE INDEX dispatches_by_tenant ON dispatches (tenant, id, name);
CREATE INDEX dispatches_slow ON dispatches (tenant, ends_at) WHERE ends_at IS NOT NULL AND outcome <> 'pending';
CREATE INDEX dispatches_not_ok ON dispatches (outcome, tenant, id, name) WHERE outcome <> 'ok';

-- Notifications that have not been delivered: one row for each dispatch and receiver.
CREATE TABLE outbox (
    dispatch INTEGER NOT NULL REFERENCES dispatches (id) ON DELETE CASCADE,
    receiver TEXT NOT NULL,
    tenant   INTEGER NOT NULL,
    -- The next try or, while a node is sending it, the end of that node's lease.
    due_at   INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    event    BLOB NOT NULL,
    PRIMARY KEY (dispatch, receiver)
);
CREATE INDEX outbox_by_queue ON outbox (tenant, receiver, due_at, dispatch);

-- How the last tries at each receiver went.
CREATE TABLE receivers (
    tenant       INTEGER NOT NULL,
    receiver     TEXT NOT NULL,
    tried_at     INTEGER NOT NULL,
    succeeded_at INTEGER,
    failed_at    INTEGER,
    error        TEXT,
    PRIMARY KEY (tenant, receiver)
);

-- What each tool did in one slot of time, as one process counted it.
CREATE TABLE statistics (
    tenant    INTEGER NOT NULL,
    length    INTEGER NOT NULL,
    starts_at INTEGER NOT NULL,
    writer    INTEGER NOT NULL,
    counts    BLOB NOT NULL,
    PRIMARY KEY (tenant, length, starts_at, writer)
);

INSERT INTO counters (name, value) VALUES ('node', 0), ('probe', 0);
