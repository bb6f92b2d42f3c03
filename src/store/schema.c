/* The tables. A step that has been released never changes them: a new version appends one. */
#include "store/sql.h"

static const char version_1[] = "CREATE TABLE attempts (\n"
                                "  id TEXT PRIMARY KEY NOT NULL,\n"
                                "  run_id TEXT NOT NULL,\n"
                                "  shard TEXT,\n"
                                "  plan_sha256 TEXT NOT NULL,\n"
                                "  started_unix_s REAL NOT NULL,\n"
                                "  document TEXT NOT NULL);\n"
                                "CREATE TABLE slots (\n"
                                "  attempt TEXT NOT NULL REFERENCES attempts (id),\n"
                                "  position INTEGER NOT NULL,\n"
                                "  slot TEXT NOT NULL,\n"
                                "  label TEXT NOT NULL,\n"
                                "  PRIMARY KEY (attempt, position)) WITHOUT ROWID;\n"
                                "CREATE TABLE results (\n"
                                "  number INTEGER PRIMARY KEY,\n"
                                "  id TEXT NOT NULL UNIQUE,\n"
                                "  attempt TEXT REFERENCES attempts (id),\n"
                                "  slot TEXT,\n"
                                "  status TEXT NOT NULL,\n"
                                "  document TEXT NOT NULL,\n"
                                "  log TEXT);\n"
                                "CREATE INDEX results_by_slot ON results (attempt, slot, status);\n"
                                "CREATE TABLE rounds (\n"
                                "  result INTEGER NOT NULL REFERENCES results (number),\n"
                                "  round INTEGER NOT NULL,\n"
                                "  samples BLOB NOT NULL,\n"
                                "  PRIMARY KEY (result, round));\n";

/* It changed only the views, which every migration makes anew. */
static const char version_2[] = "";

static const char version_3[] = "ALTER TABLE rounds ADD COLUMN tokens BLOB;\n";

const char *const im_store_migrations[IM_STORE_VERSION] = {version_1, version_2, version_3};
