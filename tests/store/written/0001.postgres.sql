-- The schema that release 0.1.0 creates on PostgreSQL.
CREATE TABLE runs ( id SERIAL NOT NULL, command TEXT NOT NULL, kind TEXT NOT NULL, label TEXT NOT NULL, source TEXT, project TEXT NOT NULL, version TEXT, status TEXT NOT NULL, created_at TIMESTAMP WITHOUT TIME ZONE NOT NULL, finished_at TIMESTAMP WITHOUT TIME ZONE, fingerprint TEXT, resumable BOOLEAN NOT NULL, planned_calls INTEGER, target TEXT, simulated BOOLEAN NOT NULL, settings JSON NOT NULL, prompt TEXT, system TEXT, spec TEXT, git_commit TEXT, scorer TEXT, tag_names JSON NOT NULL, slice_by JSON NOT NULL, notices JSON NOT NULL, PRIMARY KEY (id) );
CREATE INDEX runs_by_command ON runs (command);
CREATE INDEX runs_by_fingerprint ON runs (fingerprint, resumable);
CREATE INDEX runs_by_project ON runs (project, id);
CREATE INDEX runs_by_version ON runs (version, id);
CREATE TABLE judgements ( digest TEXT NOT NULL, value DOUBLE PRECISION NOT NULL, PRIMARY KEY (digest) );
CREATE TABLE trials ( run_id INTEGER NOT NULL, position INTEGER NOT NULL, item TEXT NOT NULL, variant TEXT NOT NULL, repeat INTEGER NOT NULL, input TEXT, expected TEXT, output TEXT, error TEXT, finish TEXT, served_model TEXT, latency DOUBLE PRECISION, input_tokens BIGINT, output_tokens BIGINT, cost DOUBLE PRECISION, PRIMARY KEY (run_id, position), FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE );
CREATE TABLE tags ( run_id INTEGER NOT NULL, name TEXT NOT NULL, position INTEGER NOT NULL, value TEXT NOT NULL, PRIMARY KEY (run_id, name, position), FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE );
CREATE TABLE scorers ( id SERIAL NOT NULL, run_id INTEGER NOT NULL, name TEXT NOT NULL, definition TEXT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (id), CONSTRAINT scorers_once_a_run UNIQUE (run_id, digest), FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE );
CREATE TABLE pins ( project TEXT NOT NULL, name TEXT NOT NULL, run_id INTEGER NOT NULL, pinned_at TIMESTAMP WITHOUT TIME ZONE NOT NULL, PRIMARY KEY (project, name), FOREIGN KEY(run_id) REFERENCES runs (id) );
CREATE INDEX pins_by_run ON pins (run_id);
CREATE TABLE evaluations ( run_id INTEGER NOT NULL, project TEXT NOT NULL, name TEXT NOT NULL, named BOOLEAN NOT NULL, prompts_digest TEXT NOT NULL, outcome TEXT NOT NULL, accepted BOOLEAN NOT NULL, baseline_id INTEGER, baseline_chosen TEXT, creep_ids JSON NOT NULL, test TEXT NOT NULL, margin DOUBLE PRECISION NOT NULL, seed BIGINT NOT NULL, embedder TEXT, PRIMARY KEY (run_id), FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE );
CREATE INDEX evaluations_by_name ON evaluations (project, name, outcome, run_id);
CREATE TABLE assertions ( run_id INTEGER NOT NULL, position INTEGER NOT NULL, name TEXT NOT NULL, definition TEXT NOT NULL, threshold DOUBLE PRECISION, min_pass_rate DOUBLE PRECISION, pass_rate DOUBLE PRECISION, mean DOUBLE PRECISION, PRIMARY KEY (run_id, position), FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE );
CREATE TABLE modes ( run_id INTEGER NOT NULL, position INTEGER NOT NULL, label TEXT NOT NULL, example TEXT NOT NULL, share DOUBLE PRECISION NOT NULL, mean_score DOUBLE PRECISION, trials JSON NOT NULL, centroid JSON, PRIMARY KEY (run_id, position), FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE );
CREATE TABLE scores ( scorer_id INTEGER NOT NULL, position INTEGER NOT NULL, value DOUBLE PRECISION, passed BOOLEAN, answer TEXT, flag TEXT, PRIMARY KEY (scorer_id, position), FOREIGN KEY(scorer_id) REFERENCES scorers (id) ON DELETE CASCADE );
CREATE TABLE shiftmap_version ( version_num VARCHAR(32) NOT NULL, PRIMARY KEY (version_num) );
