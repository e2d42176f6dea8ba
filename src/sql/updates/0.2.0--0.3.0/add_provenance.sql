-- With a default at once, a user's column of the type scd2.runs would be in the way.
ALTER TABLE scd2.runs ADD kind text, ADD run_by text, ADD note text;
UPDATE scd2.runs SET kind = 'merge';
ALTER TABLE scd2.runs ALTER kind SET DEFAULT 'merge', ALTER kind SET NOT NULL;
