-- From format 1 to 2.

ALTER TABLE states ADD COLUMN checksum INTEGER;  -- CRC-32 of the layout and the arrays; NULL if format 1 saved them

ALTER TABLE frames ADD COLUMN box TEXT;          -- JSON: where the model looked, as [x, y, width, height]
ALTER TABLE frames ADD COLUMN subjects TEXT;     -- JSON: a detector's boxes with their labels; NULL without a detector
