-- From format 1 to 2.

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
ALTER TABLE files ADD COLUMN twin TEXT;          -- the stamp of a copy at the same path under another root
ALTER TABLE files ADD COLUMN changed INTEGER;    -- its ctime, in nanoseconds
ALTER TABLE files ADD COLUMN glimpse TEXT;       -- for a clip, or a file without a digest: from its first thumbnail
CREATE INDEX frames_by_file ON frames (file) WHERE file IS NOT NULL;
UPDATE files SET glimpse = (
    SELECT length(thumbnail) || ' ' || hex(substr(thumbnail, -10, 8))
    FROM frames JOIN media ON frame = key WHERE file = files.id AND coalesce(number, 0) = 0
);
-- Where the thumbnail is gone, or is one of many alike, the path and the capture time have to do.
UPDATE files SET glimpse = CASE WHEN time_source != 'file' THEN path || ' ' || time END
WHERE status IN ('ok', 'partial') AND (
    glimpse IS NULL OR (camera, glimpse) IN (SELECT camera, glimpse FROM files GROUP BY 1, 2 HAVING count(*) > 4)
);
DROP INDEX files_by_path;
CREATE INDEX files_by_path ON files (camera, path, stamp);
CREATE INDEX files_by_content ON files (camera, coalesce(digest, fingerprint));
CREATE INDEX files_by_twin ON files (camera, path, twin) WHERE twin IS NOT NULL;
CREATE INDEX files_by_glimpse ON files (camera, glimpse) WHERE glimpse IS NOT NULL;
CREATE INDEX damaged_files ON files (camera) WHERE status != 'ok';

CREATE TABLE listings (             -- folders in which every file had its row; only a short cut, and safe to delete
    camera TEXT NOT NULL,
    folder TEXT NOT NULL,           -- as its files' paths begin, up to their last slash
    root TEXT NOT NULL,
    until INTEGER NOT NULL,         -- the latest ctime among them
    signature TEXT NOT NULL,        -- of their names, sizes and times
    about TEXT NOT NULL,            -- JSON: what the place and the order of other files depend on
    PRIMARY KEY (camera, folder, root)
) WITHOUT ROWID;
CREATE TRIGGER file_failed AFTER INSERT ON files WHEN new.status IN ('error', 'unread') BEGIN
    DELETE FROM listings WHERE camera = new.camera AND folder = rtrim(new.path, replace(new.path, '/', ''));
END;
CREATE TRIGGER file_changed AFTER UPDATE ON files BEGIN
    DELETE FROM listings WHERE camera = old.camera AND folder = rtrim(old.path, replace(old.path, '/', ''));
END;
CREATE TRIGGER file_removed AFTER DELETE ON files BEGIN
    DELETE FROM listings WHERE camera = old.camera AND folder = rtrim(old.path, replace(old.path, '/', ''));
END;

CREATE TABLE rewrites (             -- tells whether a camera's part of predictions.csv still holds
    camera TEXT PRIMARY KEY,
    token INTEGER NOT NULL          -- drawn anew whenever the row of one of its frames or files is rewritten
) WITHOUT ROWID;
CREATE TRIGGER frame_rewritten AFTER UPDATE ON frames BEGIN
    REPLACE INTO rewrites VALUES (new.camera, random());
END;
CREATE TRIGGER file_rewritten AFTER DELETE ON files WHEN EXISTS (SELECT 1 FROM frames WHERE file = old.id) BEGIN
    REPLACE INTO rewrites VALUES (old.camera, random());
END;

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
CREATE TRIGGER later_features_removed AFTER DELETE ON media BEGIN
    DELETE FROM later_features WHERE frame = old.frame;
END;
CREATE TRIGGER first_answer_removed AFTER DELETE ON frames BEGIN
    DELETE FROM first_answers WHERE first_frame = old.key;
    DELETE FROM later_features WHERE frame = old.key;
END;

-- Classified frames in order of time. Files that hold no capture time come last, as they were read.
CREATE VIEW moments AS
SELECT key AS frame, camera, seq AS turn,
    coalesce(CASE WHEN time_source != 'file' THEN round((julianday(time) - 2440587.5) * 86400 + shift, 3) END, 1e12) AS moment
FROM frames WHERE label IS NOT NULL AND time IS NOT NULL;

CREATE TABLE timeline (             -- a copy of `moments`, for its index
    frame INTEGER PRIMARY KEY,
    camera TEXT NOT NULL,
    turn INTEGER NOT NULL,          -- its seq, which orders the frames of one moment
    moment REAL NOT NULL            -- seconds since 1970; a time without a zone counts as it reads
);
INSERT INTO timeline SELECT * FROM moments;
CREATE INDEX timeline_in_order ON timeline (camera, moment, turn);

CREATE TRIGGER frame_added AFTER INSERT ON frames BEGIN
    INSERT INTO timeline SELECT * FROM moments WHERE frame = new.key;
END;
CREATE TRIGGER frame_moved AFTER UPDATE OF camera, seq, time, time_source, shift ON frames BEGIN
    REPLACE INTO timeline SELECT * FROM moments WHERE frame = new.key;
END;
CREATE TRIGGER frame_removed AFTER DELETE ON frames BEGIN
    DELETE FROM timeline WHERE frame = old.key;
END;

CREATE TABLE receipts (             -- for frames that were posted with an Idempotency-Key
    frame INTEGER PRIMARY KEY,
    token TEXT NOT NULL,            -- that key, which counts within the frame's camera
    digest TEXT NOT NULL,           -- of the request
    answer TEXT NOT NULL            -- JSON, as it was sent
);
CREATE INDEX receipts_by_token ON receipts (token);
CREATE TRIGGER receipt_removed AFTER DELETE ON frames BEGIN
    DELETE FROM receipts WHERE frame = old.key;
END;

CREATE TABLE pictures (             -- of live events' best frames, which have no original
    frame INTEGER PRIMARY KEY,
    crop TEXT,                      -- the margins that the model did not see, in per cent
    jpeg BLOB NOT NULL              -- the whole frame
);
CREATE TRIGGER picture_removed AFTER DELETE ON frames BEGIN
    DELETE FROM pictures WHERE frame = old.key;
END;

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

CREATE TABLE packs (                -- the files in `packs/`. A BLOB of `media` or `pictures` may be a place in one
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    owner TEXT NOT NULL,            -- which of those tables
    size INTEGER NOT NULL,          -- in bytes, as of the last commit
    dropped INTEGER NOT NULL,       -- of those, the bytes of rows that are gone
    first_frame INTEGER NOT NULL,
    last_frame INTEGER NOT NULL
);
CREATE TRIGGER features_unpacked AFTER DELETE ON media WHEN typeof(old.features) = 'text' BEGIN
    UPDATE packs SET dropped = dropped + json_extract(old.features, '$[2]') WHERE key = json_extract(old.features, '$[0]');
END;
CREATE TRIGGER thumbnail_unpacked AFTER DELETE ON media WHEN typeof(old.thumbnail) = 'text' BEGIN
    UPDATE packs SET dropped = dropped + json_extract(old.thumbnail, '$[2]') WHERE key = json_extract(old.thumbnail, '$[0]');
END;
CREATE TRIGGER picture_unpacked AFTER DELETE ON pictures WHEN typeof(old.jpeg) = 'text' BEGIN
    UPDATE packs SET dropped = dropped + json_extract(old.jpeg, '$[2]') WHERE key = json_extract(old.jpeg, '$[0]');
END;
