-- From format 1 to 2, without what format 3 drops again.

ALTER TABLE states ADD COLUMN checksum INTEGER;  -- CRC-32 of the layout and of each block's CRC-32; NULL in format 1
-- How many of its last frames the saved state has not learned. They are learned from `media` when it is loaded.
ALTER TABLE cameras ADD COLUMN behind INTEGER NOT NULL DEFAULT 0;

ALTER TABLE frames ADD COLUMN box TEXT;          -- JSON: where the model looked, as [x, y, width, height]
ALTER TABLE frames ADD COLUMN subjects TEXT;     -- JSON: a detector's boxes with their labels; NULL without a detector
ALTER TABLE frames ADD COLUMN shift INTEGER NOT NULL DEFAULT 0;  -- seconds to add to `time`, to mend a wrong clock

ALTER TABLE imports ADD COLUMN volume TEXT;      -- where its card, share or disk was mounted
ALTER TABLE imports ADD COLUMN watched INTEGER NOT NULL DEFAULT 0;  -- whether it is a drop folder

-- A file keeps the id that it was first given, while its path, fingerprint, import and time follow it.
ALTER TABLE files ADD COLUMN digest TEXT;        -- of its coded picture; NULL until a file of format 1 is seen again
ALTER TABLE files ADD COLUMN stamp TEXT;         -- when it was modified, and a hash of its size and three samples
ALTER TABLE files ADD COLUMN changed INTEGER;    -- its ctime, in nanoseconds

ALTER TABLE corrections ADD COLUMN animals TEXT; -- JSON: each species with its count or null, where `label` is not all

-- After an upgrade, `models` has several rows. A camera's `model` is the one that its saved state belongs to.
CREATE TABLE first_answers (        -- the answer given at the time, of a frame whose row now has a later model's
    first_frame INTEGER PRIMARY KEY,
    first_model TEXT NOT NULL,      -- which also made the frame's features in `media`
    first_label TEXT NOT NULL,
    first_confidence REAL,
    first_source_label TEXT,
    first_source_confidence REAL,
    first_uncertain INTEGER,
    first_top TEXT,
    first_empty_probability REAL,
    first_box TEXT,
    first_subjects TEXT
);
CREATE TABLE later_features (       -- made from a frame's original, by a model with another featurizer
    frame INTEGER NOT NULL,
    model TEXT NOT NULL,
    features BLOB NOT NULL,
    UNIQUE (frame, model)
);

CREATE TABLE receipts (             -- for frames that were posted with an Idempotency-Key
    frame INTEGER PRIMARY KEY,
    token TEXT NOT NULL,            -- that key, which counts within the frame's camera
    digest TEXT NOT NULL,           -- of the request
    answer TEXT NOT NULL            -- JSON, as it was sent
);
CREATE INDEX receipts_by_token ON receipts (token);

CREATE TABLE pictures (             -- of live events' best frames, which have no original
    frame INTEGER PRIMARY KEY,
    crop TEXT,                      -- the margins that the model did not see, in per cent
    jpeg BLOB NOT NULL              -- the whole frame
);

CREATE TABLE faults (               -- of a camera's view
    camera TEXT NOT NULL,
    kind TEXT NOT NULL,             -- moved, blocked, fogged or dark
    since TEXT NOT NULL,            -- ISO 8601, as the camera's clock read
    seq INTEGER NOT NULL,           -- of the first frame that showed it
    until TEXT,                     -- NULL while it lasts
    PRIMARY KEY (camera, kind, since, seq)
) WITHOUT ROWID;

CREATE TABLE conditions (           -- what is remembered of a camera's view, to find those faults
    camera TEXT NOT NULL,
    part TEXT NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (camera, part)
);
