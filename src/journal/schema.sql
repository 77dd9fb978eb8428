-- Journal format 1. `time` is the node's clock, in seconds; `clock` is the journal's own, which never jumps.

CREATE TABLE journal (
    kind TEXT NOT NULL,     -- robot, simulation or replay
    clock TEXT NOT NULL     -- JSON: the journal's clock, and the machine's when that was saved
);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    node TEXT NOT NULL,
    canopy REAL NOT NULL DEFAULT 0  -- square metres passed while spraying was enabled
);

CREATE TABLE goals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL REFERENCES runs,
    arm TEXT NOT NULL,
    kind TEXT NOT NULL,     -- pick or spray
    time REAL NOT NULL,
    target INTEGER NOT NULL,
    class TEXT NOT NULL,
    frame TEXT NOT NULL, x REAL NOT NULL, y REAL NOT NULL, z REAL NOT NULL,
    radius REAL NOT NULL,
    dose TEXT,              -- JSON, for a spray
    outcome TEXT,           -- NULL while unknown
    message TEXT,
    -- Whether the patch was sprayed or the fruit taken. Unless it is known not to be, it counts.
    counts INTEGER NOT NULL DEFAULT 1,
    seen_gone INTEGER       -- for a pick, what a later view showed
);

CREATE TABLE crates (
    node TEXT NOT NULL,
    arm TEXT NOT NULL,
    emptied_after INTEGER NOT NULL,  -- a goal's id
    PRIMARY KEY (node, arm)
);

CREATE TABLE sightings (
    run INTEGER NOT NULL REFERENCES runs,
    target INTEGER NOT NULL,
    time REAL NOT NULL,
    class TEXT NOT NULL,
    is_fruit INTEGER NOT NULL,
    frame TEXT NOT NULL, x REAL NOT NULL, y REAL NOT NULL, z REAL NOT NULL,
    radius REAL NOT NULL,
    skip TEXT NOT NULL,     -- empty if it was due
    PRIMARY KEY (run, target)
);
CREATE INDEX sightings_by_place ON sightings (frame, CAST(x AS INTEGER), y);
