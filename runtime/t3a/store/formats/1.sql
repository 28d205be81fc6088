-- Format 1 of a results folder. It is released, so it never changes: a change is the next file.

CREATE TABLE folder (
    id TEXT NOT NULL                -- random: two folders made from the same cards share all other ids
);
INSERT INTO folder VALUES (lower(hex(randomblob(10))));

CREATE TABLE models (
    id TEXT PRIMARY KEY,
    precision TEXT NOT NULL,
    about TEXT NOT NULL,            -- JSON: classes, roles, tuning
    head BLOB NOT NULL              -- .npz: all that the adjusters need
);

CREATE TABLE cameras (
    name TEXT PRIMARY KEY,
    model TEXT NOT NULL,
    adjuster TEXT NOT NULL,
    max_supports INTEGER,           -- NULL keeps all
    frozen INTEGER NOT NULL,
    next_seq INTEGER NOT NULL,
    seen INTEGER NOT NULL,          -- frames classified, whatever retention has dropped since
    changed INTEGER NOT NULL,       -- of those, the ones where adaptation changed the answer
    drift REAL NOT NULL,
    supports TEXT NOT NULL,         -- JSON: a count for each class
    settings TEXT NOT NULL          -- JSON: the crop and the event rules last used
);

CREATE TABLE imports (
    key INTEGER PRIMARY KEY,
    root TEXT NOT NULL,
    started TEXT NOT NULL
);

CREATE TABLE files (
    id TEXT PRIMARY KEY,            -- from camera, path and fingerprint
    camera TEXT NOT NULL,
    path TEXT NOT NULL,
    fingerprint TEXT NOT NULL,      -- empty where the file could not be read
    import INTEGER NOT NULL,
    time TEXT,
    time_source TEXT,
    status TEXT NOT NULL,           -- ok; partial; error (bad content); unread (tried again)
    error TEXT,
    video INTEGER NOT NULL,
    frame_rate REAL
) WITHOUT ROWID;
CREATE INDEX files_by_path ON files (camera, path);

CREATE TABLE frames (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    camera TEXT NOT NULL,
    seq INTEGER NOT NULL,           -- the order in which its camera's adjuster met it
    model TEXT NOT NULL,
    file TEXT,
    number INTEGER,                 -- within a clip
    time TEXT,                      -- ISO 8601, as the camera's clock read
    time_source TEXT,
    label TEXT,                     -- NULL, as is all that follows, in the row of a failed file
    confidence REAL,
    source_label TEXT,
    source_confidence REAL,
    uncertain INTEGER,
    top TEXT,                       -- JSON: the likeliest classes, as [name, probability]
    empty_probability REAL,
    UNIQUE (camera, seq)
);

CREATE TABLE media (                -- apart from frames, so that those stay quick to scan and retention can drop these
    frame INTEGER PRIMARY KEY,
    features BLOB NOT NULL,         -- little-endian float16
    thumbnail BLOB NOT NULL         -- JPEG
);

CREATE TABLE corrections (
    frame INTEGER PRIMARY KEY,
    label TEXT,                     -- NULL once withdrawn
    new_species INTEGER NOT NULL,
    revision INTEGER NOT NULL,      -- rises with every change in the folder
    made TEXT NOT NULL
);
CREATE INDEX corrections_by_revision ON corrections (revision);

CREATE TABLE states (
    key INTEGER PRIMARY KEY,
    camera TEXT NOT NULL,
    snapshot TEXT NOT NULL,         -- empty for the state in use
    layout TEXT NOT NULL,           -- JSON: each array's dtype and shape
    about TEXT,                     -- JSON, for a snapshot: the adjuster, M and the corrections' revision
    UNIQUE (camera, snapshot)
);

CREATE TABLE blocks (
    state INTEGER NOT NULL,
    array TEXT NOT NULL,
    number INTEGER NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (state, array, number)
);

CREATE TABLE commands (             -- from other processes, for the one that holds the write lock
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    command TEXT NOT NULL,          -- JSON
    error TEXT                      -- set if it was refused; one that was applied is deleted
);

CREATE TABLE outbox (               -- event messages, until they are delivered
    sink TEXT NOT NULL,             -- stdout or mqtt
    key INTEGER NOT NULL,           -- their order
    event TEXT NOT NULL,            -- JSON
    snapshot BLOB,                  -- JPEG
    UNIQUE (sink, key)
);

CREATE TABLE announced (            -- where a live camera's events go on after a restart
    camera TEXT PRIMARY KEY,
    first_seq INTEGER NOT NULL,     -- of its latest event
    started TEXT NOT NULL           -- JSON: the start message whose end is still owed, or null
) WITHOUT ROWID;

CREATE TABLE stripped (             -- how far retention has dropped ordinary frames' media
    camera TEXT PRIMARY KEY,
    until_seq INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE thinned_events (       -- a camera's oldest events, of whose rows retention has left only a few
    camera TEXT NOT NULL,
    first_seq INTEGER NOT NULL,
    last_seq INTEGER NOT NULL,
    label TEXT NOT NULL,
    frames INTEGER NOT NULL,
    PRIMARY KEY (camera, first_seq)
) WITHOUT ROWID;
