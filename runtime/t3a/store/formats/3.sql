-- From format 2 to 3. The functions that it calls are those of migrations.py, which has dropped the triggers, and
-- does what SQL cannot.

DROP VIEW IF EXISTS moments;
DROP TABLE IF EXISTS timeline;
DROP TABLE IF EXISTS listings;
DROP TABLE IF EXISTS rewrites;
DROP TABLE IF EXISTS packs;
UPDATE media SET features = unpacked(features), thumbnail = unpacked(thumbnail)
WHERE 'text' IN (typeof(features), typeof(thumbnail));
UPDATE pictures SET jpeg = unpacked(jpeg) WHERE typeof(jpeg) = 'text';
DELETE FROM pictures WHERE NOT length(jpeg);

-- The model in use is the last row.
UPDATE states SET about = json_insert(about, '$.model', (SELECT id FROM models ORDER BY rowid)) WHERE snapshot != '';
UPDATE models SET rowid = (SELECT max(rowid) FROM models) + 1
WHERE id = (SELECT id FROM models ORDER BY json_extract(about, '$.turn') DESC);
UPDATE models SET about = json_remove(about, '$.turn');

PRAGMA legacy_alter_table = ON;
ALTER TABLE cameras RENAME TO old_cameras;
ALTER TABLE files RENAME TO old_files;
ALTER TABLE frames RENAME TO old_frames;
ALTER TABLE corrections RENAME TO old_corrections;
ALTER TABLE states RENAME TO old_states;
ALTER TABLE faults RENAME TO old_faults;
ALTER TABLE conditions RENAME TO old_conditions;
PRAGMA legacy_alter_table = OFF;

CREATE TABLE cameras (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    model TEXT NOT NULL,            -- that its saved state belongs to
    adjuster TEXT NOT NULL,
    max_supports INTEGER,           -- NULL keeps all
    frozen INTEGER NOT NULL,
    next_seq INTEGER NOT NULL,
    seen INTEGER NOT NULL,          -- frames classified, whatever retention has dropped since
    changed INTEGER NOT NULL,       -- of those, the ones where adaptation changed the answer
    drift REAL NOT NULL,
    supports TEXT NOT NULL,         -- JSON: a count for each class
    settings TEXT NOT NULL          -- JSON
);
INSERT INTO cameras SELECT NULL, name, model, adjuster, max_supports, frozen, next_seq, seen, changed, drift, supports,
    json_patch(json_remove(settings, '$.events', '$.former_names'), json_object(
        'seed', CASE WHEN EXISTS (SELECT 1 FROM old_cameras, json_each(settings, '$.former_names'))
            THEN name || ' ' || rowid END,
        'announced', json((SELECT started FROM announced WHERE camera = name)),
        'min_confidence', coalesce(json_extract(settings, '$.min_confidence'),
            (SELECT max(confidence) + 1e-12 FROM old_frames WHERE camera = name AND uncertain)),
        'visits', CASE WHEN json_extract(settings, '$.events') IS NOT NULL THEN json_object(
            'gap', json_extract(settings, '$.events.gap'), 'lasting', json_extract(settings, '$.events.lasting'),
            'continuous', json('true')
        ) END
    ))
FROM old_cameras ORDER BY name;
CREATE TEMP TABLE lagging AS SELECT name, behind FROM old_cameras WHERE behind;

CREATE TABLE camera_names (         -- those that a camera has or had
    folded TEXT PRIMARY KEY,        -- whatever its case, spacing or Unicode form
    camera INTEGER NOT NULL
) WITHOUT ROWID;
INSERT OR IGNORE INTO camera_names SELECT fold(name), key FROM cameras ORDER BY seen DESC;
INSERT OR IGNORE INTO camera_names SELECT fold(value), cameras.key
FROM cameras JOIN old_cameras AS old USING (name), json_each(old.settings, '$.former_names');

CREATE TABLE files (
    id TEXT PRIMARY KEY,            -- at first from camera, path and fingerprint; it stays when those change
    camera INTEGER NOT NULL,
    path TEXT NOT NULL,
    fingerprint TEXT NOT NULL,      -- its size, and a hash of its start; empty where the file could not be read
    import INTEGER NOT NULL,
    time TEXT,
    time_source TEXT,
    status TEXT NOT NULL,           -- as in FileRecord
    error TEXT,
    video INTEGER NOT NULL,
    frame_rate REAL,
    digest TEXT,                    -- of its coded picture
    stamp TEXT                      -- its size, mtime and ctime; with NULL, it is read again
) WITHOUT ROWID;
INSERT INTO files SELECT id, key, path, fingerprint, import, time, time_source,
    CASE WHEN error LIKE 'it has not been read to its end%every frame' THEN 'unfinished_in_full'
        WHEN status = 'partial' AND error LIKE 'it has not been read to its end%' THEN 'unfinished' ELSE status END,
    error, video, frame_rate, digest,
    substr(fingerprint, 1, instr(fingerprint, '-') - 1) || ' ' || substr(stamp, 1, instr(stamp, '.') - 1) || ' '
        || old_files.changed
FROM old_files JOIN cameras ON name = camera;

CREATE TABLE frames (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    camera INTEGER NOT NULL,
    seq INTEGER NOT NULL,           -- the order in which its camera's adjuster met it
    model TEXT NOT NULL,
    file TEXT,
    number INTEGER,                 -- within a clip
    time TEXT,                      -- ISO 8601, as the camera's clock read
    time_source TEXT,
    label TEXT,                     -- NULL, as is the rest of the answer, in the row of a failed file
    confidence REAL,
    source_label TEXT,
    source_confidence REAL,
    uncertain INTEGER,
    top TEXT,                       -- JSON: the likeliest classes, as [name, probability]
    empty_probability REAL,
    box TEXT,                       -- JSON: where the model looked, as [x, y, width, height]
    subjects TEXT,                  -- JSON: a detector's boxes with their labels; NULL without a detector
    shift INTEGER NOT NULL,         -- seconds to add to `time`, to mend a wrong clock
    moment REAL NOT NULL,           -- with seq, its place in the order of time
    weight INTEGER NOT NULL,        -- the frames that it stands for, of which the others have no row
    joined INTEGER NOT NULL,        -- frames without a row lie between it and the one before
    UNIQUE (camera, seq)
);
INSERT INTO frames SELECT old.key, id, cameras.key, seq, old.model, file, number, time, time_source, label, confidence,
    source_label, source_confidence, uncertain, top, empty_probability, box, subjects, shift,
    moment_of(time, time_source, shift), 1, 0
FROM old_frames AS old JOIN cameras ON name = camera;

-- Of a thinned event, the surest frame with its label stands for those that went, and no pause shows within it.
CREATE TEMP TABLE thinned AS
SELECT frames.key AS frame, seq > first_seq AS joined,
    CASE row_number() OVER (event ORDER BY frames.label = thinned_events.label DESC, confidence DESC)
        WHEN 1 THEN 1 + max(thinned_events.frames - count(*) OVER event, 0) ELSE 1 END AS weight
FROM thinned_events JOIN cameras ON name = thinned_events.camera
JOIN frames ON frames.camera = cameras.key AND seq BETWEEN first_seq AND last_seq AND frames.label IS NOT NULL
WINDOW event AS (PARTITION BY name, first_seq);
CREATE INDEX temp.thinned_frames ON thinned (frame);
UPDATE frames SET (weight, joined) = (SELECT weight, joined FROM thinned WHERE frame = key)
WHERE key IN (SELECT frame FROM thinned);
DROP TABLE thinned;

CREATE TABLE visits (               -- kept in step with frames and reviews by visit_table.py
    key INTEGER PRIMARY KEY AUTOINCREMENT,  -- a visit that changes gets a new one
    camera INTEGER NOT NULL,
    moment REAL NOT NULL,           -- of its first frame. It has all that come before the next visit's
    seq INTEGER NOT NULL,
    reviewed INTEGER NOT NULL,
    labels TEXT NOT NULL,           -- JSON
    about TEXT NOT NULL,            -- JSON: the rest
    UNIQUE (camera, moment, seq)
);

CREATE TABLE labels (               -- all that a model, another tool or a reviewer has used
    name TEXT PRIMARY KEY,
    role TEXT,                      -- animal, empty, person or vehicle; NULL where nobody has said
    scientific TEXT,
    becomes TEXT                    -- the name under which it is read, once it has been renamed or merged
);
INSERT OR IGNORE INTO labels (name, role)
SELECT class.value, coalesce((SELECT value FROM json_each(about, '$.roles') WHERE key = class.value), 'animal')
FROM models, json_each(about, '$.classes') AS class ORDER BY models.rowid DESC;
INSERT OR IGNORE INTO labels (name, role)
SELECT label, role_by_name(label) FROM old_corrections WHERE label NOT NULL ORDER BY revision;
INSERT OR IGNORE INTO labels (name, role) SELECT key, role_by_name(key) FROM old_corrections, json_each(animals);

CREATE TABLE reviews (              -- the log. Its columns are those of Review
    revision INTEGER PRIMARY KEY AUTOINCREMENT,
    time TEXT NOT NULL,
    by TEXT,
    visit TEXT NOT NULL,
    frame TEXT NOT NULL,
    whole INTEGER NOT NULL,
    animals TEXT NOT NULL,          -- JSON
    details TEXT NOT NULL,          -- JSON
    source TEXT,
    undoes INTEGER,
    camera INTEGER NOT NULL
);
INSERT INTO reviews SELECT revision, made, NULL, '', id, 0,
    with_label(old.label, animals), '{}', NULL, NULL, camera
FROM old_corrections AS old JOIN frames ON key = frame;

CREATE TABLE corrections (          -- what the log has made of each frame
    frame INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL,      -- of the last entry that touched it
    review INTEGER,                 -- of the entry in force, which after an undo is an earlier one
    label TEXT,                     -- NULL once withdrawn
    animals TEXT,                   -- JSON: each species with its count or null, where `label` is not all
    alone INTEGER                   -- someone has said so of this very frame
);
CREATE INDEX corrections_by_change ON corrections (revision);
INSERT INTO corrections SELECT frame, revision, revision, label, animals, label NOT NULL FROM old_corrections;

CREATE TABLE replaced (             -- what each entry of the log found in `corrections`, for an undo
    frame INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    review INTEGER,
    label TEXT,
    animals TEXT,
    alone INTEGER,
    PRIMARY KEY (frame, revision)
) WITHOUT ROWID;
CREATE INDEX replaced_by_revision ON replaced (revision);
INSERT INTO replaced (frame, revision) SELECT frame, revision FROM corrections;

CREATE TABLE states (
    key INTEGER PRIMARY KEY,
    camera INTEGER NOT NULL,
    snapshot TEXT NOT NULL,         -- empty for the state in use
    layout TEXT NOT NULL,           -- JSON: each array's dtype and shape
    about TEXT,                     -- JSON, for a snapshot: its model, adjuster and M, and the log's revision
    checksum INTEGER,
    UNIQUE (camera, snapshot)
);
-- Revisions were used again after a camera was removed, so what came after a snapshot goes by the time too.
INSERT INTO states SELECT old.key, cameras.key, replace(snapshot, char(10), 'model-'), layout,
    json_set(about, '$.revision', min(json_extract(about, '$.revision'), coalesce((
        SELECT min(revision) - 1 FROM reviews WHERE julianday(time) > julianday(json_extract(about, '$.made'))
    ), 1 << 62))), checksum
FROM old_states AS old JOIN cameras ON name = camera;
DELETE FROM sqlite_sequence WHERE name = 'reviews';
INSERT INTO sqlite_sequence SELECT 'reviews', coalesce(max(revision), 0)
FROM (SELECT revision FROM reviews UNION ALL SELECT json_extract(about, '$.revision') FROM old_states);

CREATE TABLE faults (               -- of a camera's view
    camera INTEGER NOT NULL,
    kind TEXT NOT NULL,             -- moved, blocked, fogged or dark
    since TEXT NOT NULL,            -- ISO 8601, as the camera's clock read
    seq INTEGER NOT NULL,           -- of the first frame that showed it
    until TEXT,                     -- NULL while it lasts
    PRIMARY KEY (camera, kind, since, seq)
) WITHOUT ROWID;
INSERT INTO faults SELECT key, kind, since, seq, until FROM old_faults JOIN cameras ON name = camera;

CREATE TABLE conditions (           -- what is remembered of a camera's view, to find those faults
    camera INTEGER NOT NULL,
    part TEXT NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (camera, part)
);
INSERT INTO conditions SELECT key, part, data FROM old_conditions JOIN cameras ON name = camera;

DELETE FROM commands WHERE error NOT NULL;

DROP TABLE old_cameras;
DROP TABLE old_files;
DROP TABLE old_frames;
DROP TABLE old_corrections;
DROP TABLE old_states;
DROP TABLE old_faults;
DROP TABLE old_conditions;
DROP TABLE announced;
DROP TABLE stripped;
DROP TABLE thinned_events;

ALTER TABLE outbox RENAME COLUMN snapshot TO camera;  -- its key; a message's picture is that of its best frame
UPDATE outbox SET camera = (SELECT camera FROM camera_names WHERE folded = fold(json_extract(event, '$.camera')));
ALTER TABLE commands RENAME COLUMN error TO outcome;  -- JSON, once it has been applied or refused
CREATE INDEX files_by_path ON files (camera, path, stamp, import);
CREATE INDEX files_by_content ON files (camera, coalesce(digest, fingerprint));
CREATE INDEX damaged_files ON files (camera) WHERE status != 'ok';
CREATE INDEX frames_by_file ON frames (file) WHERE file IS NOT NULL;
CREATE INDEX frames_in_time ON frames (camera, moment, seq);
CREATE TRIGGER frame_removed AFTER DELETE ON frames BEGIN
    DELETE FROM media WHERE frame = old.key;
    DELETE FROM pictures WHERE frame = old.key;
    DELETE FROM later_features WHERE frame = old.key;
    DELETE FROM first_answers WHERE first_frame = old.key;
    DELETE FROM receipts WHERE frame = old.key;
    DELETE FROM corrections WHERE frame = old.key;
    DELETE FROM replaced WHERE frame = old.key;
END;
